"""What the training loop needs from a model, whichever engine runs it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor


class Learner(Protocol):
    """Built as `Learner(training rows, kernels, seed, **hyperparameters)`."""

    # True for a model that is solved outright, which a second epoch cannot improve.
    closed_form: bool

    def train_epoch(self) -> float:
        """Train on every row once, and return the sum of the batches' losses."""

    def score_blocks(self) -> Iterator[tuple[slice, Tensor]]:
        """Every user's scores, a block at a time. The caller may overwrite a block."""

    def keep(self) -> None:
        """Remember the model that `score_blocks` last used as the best so far."""

    def save_kept(self, path: Path) -> None: ...

    def state(self) -> dict[str, Any]:
        """All that is needed to go on as if never stopped, the kept model included."""

    def restore(self, state: dict[str, Any]) -> None: ...
