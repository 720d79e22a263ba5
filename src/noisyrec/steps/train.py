"""Train one model on one set of training rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec import units
from noisyrec.data.split import Split
from noisyrec.kernels.select import kernels_for
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream
from noisyrec.training.loop import best_epoch, fit
from noisyrec.training.validation import Validation


def run(
    task: Task,
    *,
    split: str,
    training_data: str,
    learner: str,
    hyperparameters: dict[str, Any],
    seed: int,
    epsilon: float,
    device: str,
    **schedule: Any,
) -> None:
    kernels = kernels_for(device, task.threads)
    data = Split(Path(split))
    rows = data.training_data(Path(training_data))
    validation = Validation(rows, data.part("valid"), kernels)
    del data
    own_seed = int(stream(Purpose.TRAIN, seed, epsilon).integers(2**32))
    model = units.load(learner)(rows, kernels, own_seed, **hyperparameters)
    curve = fit(model, validation, task.checkpoint, **schedule)
    model.save_kept(task.out / "model.bin")
    points = pd.DataFrame(curve)
    points["kept"] = points["epoch"] == best_epoch(curve).epoch
    points.to_parquet(task.out / "curve.parquet")
