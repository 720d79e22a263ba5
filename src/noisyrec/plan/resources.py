"""What a job asks a cluster for, from the size of its data and its model.

The constants are about twice what benchmarks/scaling.py measures on one laptop-class core.
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from noisyrec.plan.job import Job

MAX_THREADS = 8
MAX_MINUTES = 24 * 60
FLOPS = 3e10
# Early stopping ends most trainings well before this. A retry resumes, with more time.
TYPICAL_EPOCHS = 1500


@dataclass(frozen=True)
class Demand:
    mem_mb: int
    runtime: int
    threads: int


@dataclass(frozen=True)
class _Size:
    users: int = 0
    items: int = 0
    rows: int = 0


def demand(job: Job, attempt: int) -> Demand:
    """Each retry doubles memory, time and threads."""
    megabytes, seconds = _estimate(job)
    more = 2 ** (attempt - 1)
    threads = 1 + int(seconds // 3600) if job.rule == "train" else 1 + int(seconds // 60)
    return Demand(
        mem_mb=math.ceil(megabytes) * more,
        runtime=min(math.ceil(5 + seconds / 60), MAX_MINUTES // 4) * more,
        threads=min(threads, MAX_THREADS // 2) * more,
    )


def _estimate(job: Job) -> tuple[float, float]:
    """Megabytes, and seconds on one thread."""
    if job.rule == "preprocess":
        file = Path(job.options["path"])
        packed = 1 if file.suffix not in (".zip", ".parquet") else 5
        megabytes = packed * file.stat().st_size / 1e6 if file.exists() else 0
        return 800 + 30 * megabytes, megabytes / 2
    if job.rule == "aggregate":
        return 1000, len(job.settings["runs"])
    if "split" not in job.settings:
        return 1000, 60
    size = _size_of(job.settings["split"])
    if job.rule == "train":
        weights, epoch_seconds = _model_cost(job.settings, size)
        epochs = min(job.settings["epochs"], TYPICAL_EPOCHS)
        return 1500 + size.rows * 4e-4 + weights * 4e-5, epochs * epoch_seconds
    listed = size.users * 100
    if job.rule == "recommend":
        cells = size.users * size.items
        model = Path(job.settings["model"]) / "model.bin"
        stored = model.stat().st_size / 1e6 if model.exists() else 0
        return 1500 + 3 * stored + (size.rows + listed) * 3e-4, cells * 1e-7
    return 800 + (size.rows + listed) * 3e-4, (size.rows + listed) * 3e-6


def _model_cost(settings: dict[str, Any], size: _Size) -> tuple[float, float]:
    """About how many numbers the model holds, and the seconds of an epoch with its validation."""
    values = settings["hyperparameters"]
    width = max([values.get("embedding_size", 64), *values.get("mlp_hidden_size", [])])
    cells, nodes = size.users * size.items, size.users + size.items
    weights, work = nodes * width, 2.0 * cells * width
    if "latent_dimension" in values:
        weights, work = 2 * weights + 2e7, 4 * work
    if "n_layers" in values:
        batches = size.rows / values["train_batch_size"]
        weights, work = (
            2 * weights,
            work + batches * 8 * width * (values["n_layers"] * size.rows + 4 * nodes),
        )
    if "recbole" in settings["learner"]:
        # RecBole holds dense batches, and some of its models an items x items matrix.
        return weights + min(cells, 4096 * size.items) + min(size.items**2, 1e9), 10 * work / FLOPS
    return weights, work / FLOPS


def _size_of(split: str) -> _Size:
    """Snakemake asks again once the split exists, just before it submits the job."""
    account = Path(split) / "account.json"
    return _read_size(account.absolute()) if account.exists() else _Size()


@cache
def _read_size(account: Path) -> _Size:
    counts = json.loads(account.read_text())
    return _Size(counts["users"], counts["items"], counts["interactions"])
