"""Ask a job's model or mechanism what it needs, and refuse a job that would not fit."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noisyrec.cost import Cost, DataSize
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.specs.models import Recommend, Replay, Train, TrainedModel
from noisyrec.pipeline.specs.privacy import Attack, Audit, Perturb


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
