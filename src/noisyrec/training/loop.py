"""Training until validation recall stops improving, as RecBole decides it."""

import logging
import math
import time
from pathlib import Path

import torch

from noisyrec.errors import Diverged
from noisyrec.files import atomic
from noisyrec.training.learner import Learner
from noisyrec.training.lesson import CUTOFF, Epoch
from noisyrec.training.validation import Validation

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 15


def best_epoch(curve: list[Epoch]) -> Epoch:
    """Recall is compared at 4 decimals, and a tie counts as an improvement."""
    return max(curve, key=lambda point: (round(point.valid_recall, 4), point.epoch))


def fit(
    learner: Learner,
    validation: Validation,
    checkpoint: Path,
    *,
    epochs: int,
    patience: int,
    checkpoint_seconds: float,
) -> list[Epoch]:
    """Train, keep the best epoch in `learner`, and return the learning curve.

    Stops after more than `patience` epochs without improvement. Goes on from `checkpoint`, if
    an earlier attempt left one.
    """
    curve = _resume(learner, checkpoint) if checkpoint.exists() else []
    best = best_epoch(curve) if curve else None
    last_epoch = 1 if learner.closed_form else epochs
    shown = saved = time.monotonic()
    while len(curve) < last_epoch and (best is None or len(curve) - best.epoch <= patience):
        if curve and time.monotonic() - saved >= checkpoint_seconds:
            with atomic(checkpoint) as partial, partial.open("wb") as file:
                torch.save({"learner": learner.state(), "curve": [*map(tuple, curve)]}, file)
            saved = time.monotonic()
        point = _run_epoch(learner, validation, len(curve) + 1)
        curve.append(point)
        best = best_epoch([best, point]) if best else point
        if best is point:
            learner.keep()
        due = time.monotonic() - shown >= PROGRESS_SECONDS
        shown = time.monotonic() if due else shown
        log.log(
            logging.INFO if due else logging.DEBUG,
            f"epoch {point.epoch}, loss {point.loss:.6g}, {_describe(best)}",
        )
    log.info(f"stopped after epoch {len(curve)}, {_describe(best_epoch(curve))}")
    return curve


def _run_epoch(learner: Learner, validation: Validation, epoch: int) -> Epoch:
    start = time.monotonic()
    loss = learner.train_epoch()
    if not math.isfinite(loss):
        kind = "NaN" if math.isnan(loss) else "infinite"
        raise Diverged(f"the loss became {kind} in epoch {epoch}. Try a lower `learning_rate`.")
    return Epoch(epoch, loss, validation.recall(learner.score_blocks()), time.monotonic() - start)


def _resume(learner: Learner, checkpoint: Path) -> list[Epoch]:
    # Mapped, so that the stored state is not in memory beside the live one.
    stored = torch.load(checkpoint, weights_only=True, mmap=True)
    learner.restore(stored["learner"])
    log.info(f"resuming after epoch {len(stored['curve'])}")
    return [Epoch(*point) for point in stored["curve"]]


def _describe(best: Epoch) -> str:
    return f"best validation Recall@{CUTOFF} {best.valid_recall:.4f} (epoch {best.epoch})"
