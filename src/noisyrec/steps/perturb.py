"""Apply a mechanism to the training rows of a split."""

from pathlib import Path

import pyarrow.parquet as pq

from noisyrec import units
from noisyrec.data.matrix import pairs
from noisyrec.data.split import Split
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream


def run(
    task: Task, *, split: str, mechanism: str | None = None, epsilon: float = 0, seed: int = 0
) -> None:
    data = Split(Path(split))
    rows = data.part("train")
    if mechanism is not None:
        rows = units.load(mechanism)(rows, epsilon, stream(Purpose.PERTURB, seed, epsilon))
    pq.write_table(data.index.table(*pairs(rows)), task.out / "training_data.parquet")
