"""Training a torch model with early stopping."""

from pathlib import Path
from typing import Any

from noisyrec.kernels.select import kernels_for
from noisyrec.training.lesson import Lesson, Trained
from noisyrec.training.loop import best_epoch, fit
from noisyrec.training.validation import Validation


def train(
    lesson: Lesson, target: Path, checkpoint: Path, threads: int, *, device: str, **schedule: Any
) -> Trained:
    kernels = kernels_for(device, threads)
    validation = Validation(lesson.rows, lesson.valid, kernels)
    seed = int(lesson.random.integers(2**32))
    model = lesson.learner(lesson.rows, kernels, seed, **lesson.hyperparameters)
    curve = fit(model, validation, checkpoint, **schedule)
    model.save_kept(target)
    return Trained(curve, best_epoch(curve).epoch)
