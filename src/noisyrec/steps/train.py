"""Train one model on one set of training rows."""

import json
import logging
import math
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec import units
from noisyrec.data.split import Split
from noisyrec.errors import Diverged
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream
from noisyrec.training.lesson import Epoch, Lesson, Trained

log = logging.getLogger(__name__)


def run(
    task: Task,
    *,
    split: str,
    training_data: str,
    trainer: str,
    learner: str,
    hyperparameters: dict[str, Any],
    seed: int,
    epsilon: float,
    fold: int = 0,
    tuned: str | None = None,
    candidate: bool = False,
    with_values: bool = False,
    on_device: bool = False,
    **schedule: Any,
) -> None:
    """A `candidate` of a tuning grid leaves only its curve, and loses if it diverges."""
    data = Split(Path(split))
    if tuned:
        hyperparameters = hyperparameters | json.loads((Path(tuned) / "choice.json").read_text())
    lesson = Lesson(
        units.load(learner),
        hyperparameters,
        # A model that takes ratings or counts is planned without DP only.
        data.training_values() if with_values else data.training_data(Path(training_data)),
        data.part("valid"),
        stream(Purpose.TRAIN, seed, epsilon, *filter(None, [fold])),
        data.part("train") if on_device else None,
    )
    model = task.out / "model.bin"
    try:
        trained = units.load(trainer)(lesson, model, task.checkpoint, task.threads, **schedule)
    except Diverged as error:
        if not candidate:
            raise
        log.warning(f"is out of the search: {error}")
        trained = Trained([Epoch(1, math.nan, math.nan, math.nan)], 1)
    if candidate:
        model.write_bytes(b"")
    points = pd.DataFrame(trained.curve)
    points.assign(kept=points["epoch"] == trained.kept_epoch).to_parquet(task.out / "curve.parquet")
    (task.out / "chosen.json").write_text(json.dumps(trained.chosen))
