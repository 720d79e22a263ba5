"""Estimate what a job asks a cluster for, from the size of its data and its model.

The constants leave a margin over what benchmarks/scaling.py measures on one core.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from noisyrec.cost import DataSize
from noisyrec.data.reading.formats.archives import files_of
from noisyrec.pipeline.plan.capacity import size_of, stated_cost
from noisyrec.pipeline.plan.job import MODEL, Job
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.specs.base import Spec
from noisyrec.pipeline.specs.models import Evaluate, Recommend, Replay, Rerank, Train, TrainedModel
from noisyrec.pipeline.specs.privacy import Attack, Audit
from noisyrec.pipeline.specs.reading import Attributes, Features, Preprocess
from noisyrec.pipeline.specs.results import Aggregate

MAX_THREADS = 8
# Of a first attempt. `max_runtime` limits every submission.
FIRST_MAX_MINUTES = 6 * 60
# A longer job is submitted by itself, and has more than one thread.
CHEAP_SECONDS = 60
# Early stopping ends most trainings well before this. A retry resumes, with more time.
TYPICAL_EPOCHS = 1500
# A check of a privacy budget costs as much as this many trainings.
REPLAYS = 3


@dataclass(frozen=True)
class Demand:
    mem_mb: int
    runtime: int
    threads: int
    gpu: int


def demand(job: Job, attempt: int) -> Demand:
    """Return what an attempt asks for. Each retry doubles the memory, the time and the threads."""
    megabytes, seconds = _estimate(job)
    more = 2 ** (attempt - 1)
    threads = 1 + int(seconds // (3600 if job.rule == "train" else CHEAP_SECONDS))
    # More threads for a bundle's jobs would only make them wait for each other.
    more_threads = more if job.rule == "train" or threads > 1 else 1
    return Demand(
        mem_mb=math.ceil(megabytes) * more,
        runtime=min(math.ceil(5 + seconds / 60), FIRST_MAX_MINUTES) * more,
        threads=min(threads, MAX_THREADS // 2) * more_threads,
        gpu=int(job.uses_gpu),
    )


def is_cheap(job: Job, plan: Plan) -> bool:
    """Say whether a job is short enough for a bundle, perhaps from a guess of the data's size."""
    reading = plan.job(_split_of(job.spec) or "").spec
    assert isinstance(reading, Preprocess)
    in_files = sum(_unpacked_megabytes(Path(file.path)) for file in reading.files) * 1e6 / 20
    if not (rows := reading.published.get("interactions", int(in_files))):
        return False  # It has yet to be downloaded.
    users = reading.published.get("users", rows // 100)
    items = reading.published.get("items", int(10 * math.sqrt(rows)))
    return _estimate(job, DataSize(users, items, rows, test_users=users))[1] < CHEAP_SECONDS


def _estimate(job: Job, guess: DataSize | None = None) -> tuple[float, float]:
    """Estimate a job's megabytes, and its seconds on one thread."""
    match spec := job.spec:
        case Preprocess() | Attributes() | Features():
            megabytes = sum(_unpacked_megabytes(Path(file.path)) for file in spec.files)
            return 800 + min(12 * megabytes, 2000 + 2 * megabytes), megabytes / 4
        case Aggregate():
            users = max((size_of(split.folds[0]) or DataSize()).users for split in spec.splits)
            return 1000 + users * 1e-2, len(spec.runs) * (1 + users * 5e-5)
    if not (size := _size_for(spec, guess or DataSize())):
        return 1500, 120
    stated = stated_cost(job, size)
    listed = size.test_users * 200 if isinstance(spec, Recommend | Rerank | Evaluate) else 0
    megabytes = stated.megabytes + 800 + (size.rows + listed) * 1.5e-4
    seconds = stated.seconds + (size.rows + listed) * 3e-6
    match spec:
        case Audit():
            per_trial = 3e-4 + (5e-7 * size.rows + stated.seconds) / max(size.users, 1)
            return megabytes + 700, spec.trials * per_trial
        case Train(schedule=schedule) if schedule:
            epochs = min(schedule.epochs, TYPICAL_EPOCHS)
            return stated.megabytes + 1500 + size.rows * 4e-4, epochs * stated.seconds
        case Replay():
            return megabytes + 700, seconds + (REPLAYS - 1) * stated.seconds
        case Attack(target=target):
            asks_model = isinstance(target, TrainedModel)
            megabytes += 700 + size.rows * 2e-4
            seconds += 60 + size.rows * 2e-5 + asks_model * size.users * size.items * 3e-7
        case Evaluate():
            seconds *= len(spec.folds)
        case Recommend():
            model = Path(spec.model.folder + MODEL)
            megabytes += 700 + (3 * model.stat().st_size / 1e6 if model.exists() else 0)
            seconds += size.test_users * size.items * 1e-7
    return megabytes, seconds


def _split_of(spec: Spec) -> str | None:
    return spec.folds[0].split if isinstance(spec, Evaluate) else getattr(spec, "split", None)


def _size_for(spec: Spec, guess: DataSize) -> DataSize | None:
    """Return the size of a job's data, or the guess. Snakemake asks again before it submits."""
    if (split := _split_of(spec)) is None:
        return None
    size = size_of(split) or guess
    # A mechanism can give many times the rows that it was given.
    rows = Path(getattr(spec, "training_data", ""), "training_data.parquet")
    return replace(size, rows=max(size.rows, _rows_in(rows.absolute()))) if rows.exists() else size


def _unpacked_megabytes(path: Path) -> float:
    packed = 5 if path.is_dir() or path.suffix in (".zip", ".parquet", ".gz", ".tgz") else 1
    return packed * sum(file.stat().st_size for file in files_of(path) if file.exists()) / 1e6


@cache
def _rows_in(file: Path) -> int:
    from pyarrow.parquet import read_metadata  # Slow to import, and a first dry run has no file.

    return read_metadata(file).num_rows
