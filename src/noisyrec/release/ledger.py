"""The record of all releases about one population of users, whose privacy losses add up."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from noisyrec.config.release import Allowance, rounded_down
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.pipeline.cache.locking import lock
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.guarantees.risk import Risk, safe_delta
from noisyrec.release.obstacles import has_public_catalogue

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Entry(BaseModel):
    """One release, as ledger.json stores it."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    dataset: str
    date: str
    folder: str
    model: str
    epsilon: _Amount
    delta: Annotated[float, Field(gt=0, lt=1)]
    # Half of Gaussian DP's mu squared, and the part of delta that a private catalogue took.
    # Both add up over releases.
    rho: _Amount
    catalogue_delta: _Amount
    # False from the charge until its command ends, and so for ever if that was killed.
    finished: bool = True

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.catalogue_delta >= self.delta:
            raise ValueError("its `catalogue_delta` is not below its `delta`")
        # No accountant of ours is looser than this tail bound (Bun and Steinke 2016).
        slack = math.log(1 / (self.delta - self.catalogue_delta))
        if self.epsilon > self.rho + 2 * math.sqrt(self.rho * slack):
            raise ValueError(f"a `rho` of {self.rho:g} is too small for its `epsilon`")
        return self


def entry_for(config: Config, dataset: str, model: str, epsilon: float, target: Path) -> Entry:
    """Return the charge for a release that starts now."""
    allowance = Allowance.of(config.model_dump())
    chooses_items = epsilon and not has_public_catalogue(config, dataset)
    catalogue_delta = allowance.catalogue_delta if chooses_items else 0.0
    return Entry(
        dataset=dataset,
        # Its microseconds tell this charge from that of another command.
        date=datetime.now(UTC).isoformat(),
        folder=str(target),
        model=model,
        epsilon=epsilon,
        delta=allowance.delta,
        rho=rho_for(epsilon, allowance.delta - catalogue_delta),
        catalogue_delta=catalogue_delta,
        finished=False,
    )


def rho_for(epsilon: float, delta: float) -> float:
    """Return what a release of this (epsilon, delta) adds to a ledger's sum."""
    return gaussian_mu(epsilon, delta) ** 2 / 2 if epsilon else 0.0


def risk_of(entries: Sequence[Entry]) -> Risk:
    """Add up releases, at the smallest delta that any of them has promised."""
    for_catalogues = sum(entry.catalogue_delta for entry in entries)
    if (delta := min(entry.delta for entry in entries) - for_catalogues) <= 0:
        return Risk()
    risk = Risk.of_mu(math.sqrt(2 * sum(entry.rho for entry in entries)), delta)
    return Risk(risk.user_epsilon, min(risk.max_tpr_at_1pct + for_catalogues, 1))


@dataclass(frozen=True)
class Ledger:
    """A ledger's file, with the most that its releases may add up to."""

    file: Path
    limit: float
    # This command is to start it.
    first: bool = False

    @classmethod
    def of(cls, config: Config, first: bool) -> Self:
        file = config.release.ledger.expanduser()
        if file.resolve().is_relative_to(RESULTS.resolve()):
            raise UserError(f"release.ledger: {RESULTS}/ gets deleted. Keep the ledger elsewhere.")
        return cls(file, Allowance.of(config.model_dump()).total_epsilon, first)

    def entries(self) -> list[Entry]:
        """Return the earlier releases. The file has to exist, unless this command starts it."""
        if self.file.exists() and self.first:
            raise UserError(
                f"--first starts a ledger, and {self.file.absolute()} is one already. For the same "
                "users, leave --first out. For unrelated users, name another file as "
                "`release: {ledger: FILE}`."
            )
        if not (self.file.exists() or self.first):
            raise UserError(
                f"there is no ledger at {self.file.absolute()}, so what these users have given "
                "already is unknown. If any model of their data was released before, name its "
                "ledger as `release: {ledger: FILE}`. If none was, add --first."
            )
        return read(self.file)

    def require_room(self, earlier: Sequence[Entry], new: Entry) -> None:
        """Refuse a release that would pass the limit, and say what is left."""
        if new.delta > (delta := min(entry.delta for entry in [*earlier, new])):
            raise self._other_delta(delta, new.delta)
        total = risk_of([*earlier, new]).user_epsilon
        if new.rho and total > self.limit * (1 + 1e-7):
            advice = "Nothing is left. To go on at a greater risk to the users, raise"
            if left := self._epsilon_left(earlier, new):
                advice = f"Give --model {new.model} --epsilon {left:g} or less, or raise"
            raise UserError(
                f"with this release, those in {self.file} would add up to ε = {total:.3g}, and the "
                f"limit is {self.limit:g}. {advice} `release.total_epsilon`."
            )

    def require_fitting_delta(self, new: Entry, users: int) -> None:
        """Refuse a delta that allows for publishing a user whole, or that is not the ledger's.

        A ledger's delta falls only once its users have outgrown it. All releases are then told at
        the smaller one, which raises their total.
        """
        if new.rho and new.delta * users > 1:
            raise UserError(
                f"a delta of {new.delta:g} is above one over the number of users. Write "
                f"`delta: {safe_delta(users):g}` under `release:`."
            )
        own = min((entry.delta for entry in self.entries()), default=new.delta)
        if new.delta < own and own * users <= 1:
            raise self._other_delta(own, new.delta)

    def _other_delta(self, own: float, asked: float) -> UserError:
        return UserError(
            f"the releases in {self.file} have δ = {own:g}, and this one would have {asked:g}. "
            f"One ledger has one δ. Write `delta: {own:g}` under `release:`."
        )

    def _epsilon_left(self, earlier: Sequence[Entry], new: Entry) -> float:
        delta = new.delta - sum(entry.catalogue_delta for entry in [*earlier, new])
        rho = rho_for(self.limit, delta) - sum(entry.rho for entry in earlier) if delta > 0 else 0
        left = gaussian_epsilon(math.sqrt(2 * max(rho, 0)), new.delta - new.catalogue_delta)
        return rounded_down(left) if left >= 0.01 else 0.0

    def charge(self, new: Entry) -> list[Entry]:
        """Record `new` if it fits, before any noise is drawn, and return all entries."""
        with self._locked():
            earlier = self.entries()
            self.require_room(earlier, new)
            self._write([*earlier, new])
        return [*earlier, new]

    def finish(self, charged: Entry, folder: str) -> None:
        """Note that a charge's command has ended, and where its model is, if anywhere."""
        ended = charged.model_copy(update={"folder": folder, "finished": True})
        with self._locked():
            self._write([ended if entry == charged else entry for entry in read(self.file)])

    def refund(self, charged: Entry) -> None:
        """Take back a charge whose noise has never left this process."""
        with self._locked():
            if charged in (entries := read(self.file)):
                entries.remove(charged)
                self._write(entries)

    def _write(self, entries: Sequence[Entry]) -> None:
        file = self.file.resolve()
        if entries:
            record = {"releases": [entry.model_dump(exclude_defaults=True) for entry in entries]}
            with atomic(file) as partial:
                partial.write_text(json.dumps(record, indent=2) + "\n")
        else:  # The first release was refunded, so the same command can be typed again.
            file.unlink(missing_ok=True)
        # The new name must be on the disk too, or a power cut could forget the entry.
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        file = self.file.resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.with_name(f".{file.name}.lock").open("a") as held:
            lock(held)
            yield


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")

    releases: Annotated[list[Entry], Field(min_length=1)]


def read(file: Path) -> list[Entry]:
    """Return a ledger's entries, or none if there is no such file."""
    try:
        stored = json.loads(file.read_bytes(), object_pairs_hook=_each_key_once)
        return _Record.model_validate(stored).releases
    except FileNotFoundError:
        return []
    except ValidationError as error:
        fault = error.errors()[0]
        place = (f"entry {one + 1}" if isinstance(one, int) else one for one in fault["loc"])
        problem = ": ".join([*place, fault["msg"].removeprefix("Value error, ")])
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise UserError(
        f"{file} is damaged ({problem}), so what earlier releases spent is unknown. It was left as "
        'it is. Restore it from a backup, or write one list "releases" with an entry for each '
        "release, from their cards."
    )


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'"{key}" stands twice, as it may after a merge')
        found[key] = value
    return found
