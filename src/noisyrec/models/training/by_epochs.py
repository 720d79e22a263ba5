"""Training a torch model with early stopping."""

import math
from dataclasses import replace

import torch

from noisyrec.kernels.select import kernels_for
from noisyrec.models.building import build
from noisyrec.models.epochs import EpochModel, blocks_of
from noisyrec.models.training.inputs import Trained, Training
from noisyrec.models.training.loop import run_epochs
from noisyrec.models.training.validation import Validation


def train(given: Training) -> Trained:
    assert given.schedule
    assert given.checkpoint
    kernels, held = kernels_for(given.schedule.device, given.threads), given.validation
    validation, shape = Validation(held.masked, held.targets, kernels), held.masked.shape
    # For a model that draws from torch's own stream. Spawning leaves `random` where it is.
    torch.manual_seed(int(given.random.spawn(1)[0].integers(2**32)))
    inputs = {"kernels": kernels, "device": kernels.device, **given.inputs}
    model: EpochModel = build(
        given.model, given.rows, given.random, given.hyperparameters, **inputs
    )
    if given.settled:
        schedule = replace(given.schedule, epochs=given.settled.kept_epoch)
        return run_epochs(model, lambda: math.nan, given.checkpoint, schedule)

    def validate() -> float:
        if held.profiles is None:
            return validation.recall(model.score_blocks(shape))
        return validation.recall(blocks_of(held.scorer(model.snapshot(), given.model), shape))

    return run_epochs(model, validate, given.checkpoint, given.schedule)
