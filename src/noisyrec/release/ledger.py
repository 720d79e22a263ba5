"""The record of a dataset's releases. They are about the same users, so their losses add up."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.privacy.budgets.renyi import zcdp_epsilon
from noisyrec.release.secure import rho_for


@dataclass(frozen=True)
class Entry:
    dataset: str
    date: str
    folder: str
    model: str
    epsilon: float
    delta: float
    # Its loss in zCDP, and the part of delta that choosing a catalogue took. Both add up.
    rho: float
    catalogue_delta: float


def total_epsilon(entries: Sequence[Entry], delta: float) -> float:
    left = delta - sum(entry.catalogue_delta for entry in entries)
    return zcdp_epsilon(sum(entry.rho for entry in entries), left) if left > 0 else float("inf")


def epsilon_left(entries: Sequence[Entry], new: Entry, limit: float) -> float:
    """Return the largest epsilon that a release like `new` could have within the `limit`."""
    delta = new.delta - sum(entry.catalogue_delta for entry in [*entries, new])
    if delta <= 0 or not limit:
        return 0.0
    rho = rho_for(limit, delta) - sum(entry.rho for entry in entries)
    return zcdp_epsilon(rho, new.delta - new.catalogue_delta) if rho > 1e-9 else 0.0


def equal_share(releases: int, limit: float, delta: float, catalogue_delta: float) -> float:
    """Return the epsilon at which so many releases add up to the `limit`."""
    rho = rho_for(limit, delta - releases * catalogue_delta) / releases
    return zcdp_epsilon(rho, delta - catalogue_delta)


def read(file: Path, dataset: str | None = None) -> list[Entry]:
    try:
        entries = [Entry(**entry) for entry in json.loads(file.read_bytes())["releases"]]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError):
        raise UserError(
            f"{file} is damaged, so what earlier releases spent is unknown. Restore it from a "
            "backup, or from their cards."
        ) from None
    return [entry for entry in entries if dataset in (None, entry.dataset)]


def require_room(entries: Sequence[Entry], new: Entry, limit: float) -> None:
    if (total := total_epsilon([*entries, new], new.delta)) > limit * (1 + 1e-7):
        left = int(100 * epsilon_left(entries, new, limit) + 1e-6) / 100
        advice = f"Give --epsilon {left:g} or less, or raise" if left else "To go on, raise"
        raise UserError(
            f"with this release, those of {new.dataset} would add up to ε = {total:.3g}, and the "
            f"limit is {limit:g}. What is left is ε = {left:g}. {advice} `release.total_epsilon`."
        )


def charge(file: Path, new: Entry, limit: float) -> list[Entry]:
    """Record `new` if it fits, before any noise is drawn. Return all entries of its dataset."""
    file = file.resolve()
    with _locked(file):
        earlier = read(file, new.dataset)
        require_room(earlier, new, limit)
        record = {"releases": [asdict(entry) for entry in [*read(file), new]]}
        with atomic(file) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")
        # The new name must be on the disk too, or a power cut could forget the entry.
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    return [*earlier, new]


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.with_name(f".{file.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
