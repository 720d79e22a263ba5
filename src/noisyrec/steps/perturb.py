"""Apply a mechanism to the training rows of a split."""

from pathlib import Path

from noisyrec import units
from noisyrec.data.matrix import pairs
from noisyrec.data.split import Split
from noisyrec.privacy.mechanism import perturbed
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream


def run(
    task: Task,
    *,
    split: str,
    mechanism: str | None = None,
    epsilon: float = 0,
    seed: int = 0,
    fold: int = 0,
) -> None:
    data = Split(Path(split))
    rows = data.part("train")
    if mechanism is not None:
        random = stream(Purpose.PERTURB, seed, epsilon, *filter(None, [fold]))
        rows = perturbed(units.load(mechanism), rows, epsilon, random)
    data.index.write(task.out / "training_data.parquet", *pairs(rows))
