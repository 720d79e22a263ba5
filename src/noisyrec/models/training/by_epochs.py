"""Training a torch model until its validation recall stops improving, as RecBole decides it."""

import logging
import math
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from pathlib import Path

import cloudpickle
import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from noisyrec.errors import Diverged, UserError
from noisyrec.files import atomic
from noisyrec.kernels.portable import Kernels, Rows
from noisyrec.kernels.select import kernels_for
from noisyrec.models.epochs import EpochModel, blocks_of
from noisyrec.models.scores import Scorer
from noisyrec.models.training.inputs import CUTOFF, Epoch, Trained, Training
from noisyrec.models.training.schedule import Schedule

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 15


def best_epoch(curve: list[Epoch]) -> Epoch:
    """Return the epoch with the best recall at 4 decimals. The later wins a tie, also of NaN."""
    return max(curve, key=lambda one: (round(float(np.nan_to_num(one.valid_recall)), 4), one.epoch))


def run_epochs(
    model: EpochModel, validate: Callable[[], float], checkpoint: Path, schedule: Schedule
) -> Trained:
    """Train, and keep the best epoch.

    Stops after more than `patience` epochs without improvement. Goes on from `checkpoint`, if
    an earlier attempt left one.
    """
    curve, kept = _resume(model, checkpoint)
    best = best_epoch(curve) if curve else None
    last_epoch = 1 if model.closed_form else schedule.epochs
    shown = saved = time.monotonic()
    while len(curve) < last_epoch and (not best or len(curve) - best.epoch <= schedule.patience):
        if curve and time.monotonic() - saved >= schedule.checkpoint_seconds:
            _save(model, curve, kept, checkpoint)
            saved = time.monotonic()
        point = _run_epoch(model, validate, len(curve) + 1)
        curve.append(point)
        best = best_epoch([best, point]) if best else point
        if best is point:
            kept = None  # First, so that two copies are never alive together.
            kept = model.snapshot()
        due = time.monotonic() - shown >= PROGRESS_SECONDS
        shown = time.monotonic() if due else shown
        log.log(
            logging.INFO if due else logging.DEBUG,
            f"epoch {point.epoch}, loss {point.loss:.6g}, {_describe(best)}",
        )
    log.info(f"stopped after epoch {len(curve)}, {_describe(best_epoch(curve))}")
    return Trained(kept, curve, best_epoch(curve).epoch)


def _run_epoch(model: EpochModel, validate: Callable[[], float], epoch: int) -> Epoch:
    start = time.monotonic()
    loss = model.train_epoch()
    loss = loss.item() if isinstance(loss, torch.Tensor) else loss
    if not isinstance(loss, Real):
        raise UserError(f"`train_epoch` should return the epoch's loss as a number, not {loss!r}.")
    if not math.isfinite(loss):
        kind = "NaN" if math.isnan(loss) else "infinite"
        raise Diverged(f"the loss became {kind} in epoch {epoch}. Try a lower `learning_rate`.")
    return Epoch(epoch, float(loss), validate(), time.monotonic() - start)


def _save(model: EpochModel, curve: list[Epoch], kept: Scorer | None, checkpoint: Path) -> None:
    on_cards = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    stored = (model.state(), curve, kept, torch.get_rng_state(), on_cards)
    with atomic(checkpoint) as partial, partial.open("wb") as file:
        torch.save(stored, file, cloudpickle, pickle_protocol=5)


def _resume(model: EpochModel, checkpoint: Path) -> tuple[list[Epoch], Scorer | None]:
    if not checkpoint.exists():
        return [], None
    if not zipfile.is_zipfile(checkpoint):
        log.warning("its checkpoint is damaged, so it starts again")
        return [], None
    # Mapped, so that the stored state is not in memory beside the live one.
    state, curve, kept, on_cpu, on_cards = torch.load(checkpoint, weights_only=False, mmap=True)
    model.restore(state)
    torch.set_rng_state(on_cpu.clone())
    torch.cuda.set_rng_state_all([one.clone() for one in on_cards])
    log.info(f"resuming after epoch {len(curve)}")
    return curve, kept


def _describe(best: Epoch) -> str:
    if math.isnan(best.valid_recall):
        return "training again on the rows up to the test period"
    return f"best validation Recall@{CUTOFF} {best.valid_recall:.4f} (epoch {best.epoch})"


class Validation:
    """The measure that decides when to stop: Recall@10 among all items but the `masked`."""

    def __init__(self, masked: csr_array, valid: csr_array, kernels: Kernels) -> None:
        self._kernels = kernels
        self._masked = Rows.of(masked, kernels.device)
        self._valid = Rows.of(valid, kernels.device)
        self._top = torch.full(
            (masked.shape[0], CUTOFF), -1, dtype=torch.int32, device=kernels.device
        )

    def recall(self, score_blocks: Iterable[tuple[slice, Tensor]]) -> float:
        """Return the mean recall of the users who have validation rows."""
        for users, scores in score_blocks:
            self._kernels.top_items(scores.to(self._kernels.device), self._masked, users, self._top)
        hits = self._kernels.hits(self._top, self._valid)
        return (hits.double() / self._valid.lengths()).nanmean().item()


def train(given: Training) -> Trained:
    assert given.schedule
    assert given.checkpoint
    kernels, held = kernels_for(given.schedule.device, given.threads), given.validation
    validation, shape = Validation(held.masked, held.targets, kernels), held.masked.shape
    # For a model that draws from torch's own stream. Spawning leaves `random` where it is.
    torch.manual_seed(int(given.random.spawn(1)[0].integers(2**32)))
    model: EpochModel = given.built(given.random, kernels=kernels, device=kernels.device)
    if given.settled:
        schedule = replace(given.schedule, epochs=given.settled.kept_epoch)
        return run_epochs(model, lambda: math.nan, given.checkpoint, schedule)

    def validate() -> float:
        if held.profiles is None:
            return validation.recall(model.score_blocks(shape))
        return validation.recall(blocks_of(held.scorer(model.snapshot(), given.model), shape))

    return run_epochs(model, validate, given.checkpoint, given.schedule)
