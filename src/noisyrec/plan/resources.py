"""What a job asks a cluster for, from the size of its data and its model.

The constants leave a margin over what benchmarks/scaling.py measures on one core.
"""

import json
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from noisyrec.plan.capacity import BYTES_PER_ITEM_PAIR, counts_of, flipped_rows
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
    gpu: int


@dataclass(frozen=True)
class _Size:
    users: int = 0
    items: int = 0
    rows: int = 0
    test_users: int = 0


def demand(job: Job, attempt: int) -> Demand:
    """Each retry doubles memory, time and threads."""
    megabytes, seconds = _estimate(job)
    more = 2 ** (attempt - 1)
    threads = 1 + int(seconds // 3600) if job.rule == "train" else 1 + int(seconds // 60)
    return Demand(
        mem_mb=math.ceil(megabytes) * more,
        runtime=min(math.ceil(5 + seconds / 60), MAX_MINUTES // 4) * more,
        threads=min(threads, MAX_THREADS // 2) * more,
        gpu=int(job.uses_gpu),
    )


def _estimate(job: Job) -> tuple[float, float]:
    """Megabytes, and seconds on one thread."""
    settings = job.settings
    if "locations" in job.options:
        megabytes = sum(_unpacked_megabytes(Path(one["path"])) for one in job.options["locations"])
        return 800 + min(12 * megabytes, 2000 + 2 * megabytes), megabytes / 4
    if job.rule == "aggregate":
        users = max(_size_of(split["folds"][0]).users for split in settings["splits"])
        return 1000 + users * 1e-2, len(settings["runs"]) * (1 + users * 5e-5)
    if "split" not in settings:
        return 1500, 120
    size = _size_of(settings["split"])
    size = replace(size, rows=max(size.rows, _perturbed_rows(job)))
    if job.rule == "audit":
        per_trial = 3e-4 + 5e-7 * size.rows / max(size.users, 1)
        return 1500 + size.rows * 1e-4, settings["trials"] * per_trial
    if "epochs" in settings:
        weights, epoch_seconds = _model_cost(settings, size)
        epochs = min(settings["epochs"], TYPICAL_EPOCHS)
        return 1500 + size.rows * 4e-4 + weights * 4e-5, epochs * epoch_seconds
    megabytes, seconds = _outright_cost(job, size)
    listed = size.test_users * 200 * (job.rule in ("recommend", "rerank", "evaluate"))
    if job.rule == "recommend":
        model = Path(settings["model"]) / "model.bin"
        megabytes += 700 + (3 * model.stat().st_size / 1e6 if model.exists() else 0)
        seconds += size.test_users * size.items * 1e-7
    return megabytes + 800 + (size.rows + listed) * 1.5e-4, seconds + (size.rows + listed) * 3e-6


def _unpacked_megabytes(file: Path) -> float:
    packed = 5 if file.suffix in (".zip", ".parquet", ".gz", ".tgz") else 1
    return packed * file.stat().st_size / 1e6 if file.exists() else 0


def _perturbed_rows(job: Job) -> int:
    """Randomized response can give many times the rows that it was given."""
    if job.limit and job.rule != "train" and (counts := counts_of(job.settings["split"])):
        return int(flipped_rows(counts, job.settings["epsilon"]))
    rows = Path(job.settings.get("training_data", "")) / "training_data.parquet"
    return _rows_in(rows.absolute()) if rows.exists() else 0


@cache
def _rows_in(file: Path) -> int:
    from pyarrow.parquet import read_metadata  # Slow to import, and a first dry run has no file.

    return read_metadata(file).num_rows


def _outright_cost(job: Job, size: _Size) -> tuple[float, float]:
    """What a model without epochs adds, in training or in scoring."""
    code = {Path(name).stem for name in job.code}
    if "ease" in code:
        work = 20 * size.items**2 * (size.items + size.users)
        return size.items**2 * BYTES_PER_ITEM_PAIR / 1e6, work / FLOPS
    if "funk_svd" in code and job.rule == "train":
        return 0, size.rows * 3e-5
    if "neighbours" in code and job.rule == "recommend":
        pairs = min(size.items**2, 20 * size.rows)
        return 1000 + pairs * 1e-5, size.test_users * size.rows * 1.6e-8
    return 0, 0


def _model_cost(settings: dict[str, Any], size: _Size) -> tuple[float, float]:
    """About how many numbers the model holds, and the seconds of an epoch with its validation."""
    choice = Path(settings.get("tuned", "")) / "choice.json"
    tuned = json.loads(choice.read_text()) if "tuned" in settings and choice.exists() else {}
    values = settings["hyperparameters"] | tuned
    width = max([values.get("embedding_size", 64), *values.get("mlp_hidden_size", [])])
    cells, nodes = size.users * size.items, size.users + size.items
    weights, work = nodes * width, 2.0 * cells * width
    if "latent_dimension" in values:
        weights, work = 2 * weights + 2e7, 4 * work
    if "n_layers" in values:
        batches = size.rows / values.get("train_batch_size", 2048)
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
    counts = counts_of(split)
    keys = ("users", "items", "interactions", "test_users")
    return _Size(*(counts.get(key, 0) for key in keys))
