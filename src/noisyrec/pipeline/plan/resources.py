"""Estimate what a job needs, to ask a cluster for that or to refuse a job that would not fit.

The constants leave a margin over what benchmarks/scaling.py measures on one core.
"""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from noisyrec.cost import Cost, DataSize
from noisyrec.data.reading.formats.archives import files_of
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.pipeline.plan.job import MODEL, Job
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.specs.base import Spec
from noisyrec.pipeline.specs.models import Evaluate, Recommend, Replay, Rerank, Train, TrainedModel
from noisyrec.pipeline.specs.privacy import Attack, Audit, Perturb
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


def size_of(split: str) -> DataSize | None:
    """Return the size of a split's data, or None until the split exists."""
    try:
        counts = json.loads(Path(split, "row_counts.json").read_text())
    except (FileNotFoundError, ValueError):
        return None
    return DataSize(*(counts[key] for key in ("users", "items", "interactions", "test_users")))


def settings_of(training: Train) -> Mapping[str, Any]:
    """Return a training's settings. Until tuning has chosen, a point of its grid stands in."""
    choice = Path(training.tuned or "", "choice.json")
    tuned = json.loads(choice.read_text()) if training.tuned and choice.exists() else {}
    return {**training.stand_ins, **training.hyperparameters, **tuned}


def stated_cost(job: Job, size: DataSize) -> Cost:
    """Return what the job's model or mechanism says that one use of it takes."""
    # By name: a step without a model or a mechanism is spared the imports.
    model_class = "noisyrec.models.building:model_class"
    match job.spec:
        case Train() as training:
            return load(model_class)(training.model).cost(size, settings_of(training))
        case Replay(model=model, hyperparameters=settings):
            return load(model_class)(model).cost(size, settings)
        case Recommend(model=TrainedModel(spec=used)) | Attack(target=TrainedModel(spec=used)):
            return load(model_class)(used.model).scoring_cost(size, settings_of(used))
        case Perturb(mechanism=mechanism) | Audit(mechanism=mechanism) if mechanism:
            traits = load("noisyrec.privacy.mechanisms.mechanism:Traits").of(load(mechanism.code))
            return traits.cost(size, mechanism.privacy.epsilon)
    return Cost()


def memory_gigabytes(chosen: float | None) -> float:
    return chosen or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9


def require_room(job: Job) -> None:
    """Refuse a job that would not fit in memory, as soon as the data's size is known."""
    if not job.limit or job.is_done() or not isinstance(job.spec, Train | Perturb | Audit):
        return
    if not (size := size_of(job.spec.split) or job.limit.published):
        return
    cost, limit = stated_cost(job, size), memory_gigabytes(job.limit.gigabytes)
    if cost.reason and cost.megabytes / 1000 > limit:
        raise UserError(
            f"{cost.reason}, which take about {cost.megabytes / 1000:,.1f} GB, and the limit is "
            f"{limit:.3g} GB. {cost.remedy}, or set `memory_gb` to what the machine that runs "
            "it has."
        )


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
