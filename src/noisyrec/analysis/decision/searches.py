"""What `noisyrec search` has tried and found, which every later plan of the study includes."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.files import atomic

FILE = "search.json"


@dataclass(frozen=True)
class Search:
    """The search for one model under one mechanism, as far as it has come."""

    dataset: str
    protocol: str
    model: str
    mechanism: str
    tolerated_loss_pct: float
    # The largest whole-user epsilon that one release may have.
    max_epsilon: float
    # The values that it has added to the config's.
    epsilons: list[float] = field(default_factory=list)
    # So many of them come from a search for other wishes.
    reused: int = 0
    found: float | None = None
    finished: bool = False

    @property
    def series(self) -> tuple[str, str, str, str]:
        return self.dataset, self.protocol, self.model, self.mechanism


def read_searches(study: Path) -> list[Search]:
    """Return the searches that are stored in a study's folder, if any."""
    try:
        return [Search(**one) for one in json.loads((study / FILE).read_bytes())]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError):
        raise UserError(f"{study / FILE} is damaged. Delete it, and search again.") from None


def write_searches(study: Path, searches: Iterable[Search]) -> None:
    with atomic(study / FILE) as partial:
        partial.write_text(json.dumps([asdict(one) for one in searches], indent=2) + "\n")
