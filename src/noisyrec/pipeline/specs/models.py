"""The steps from training rows to each user's metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from noisyrec.models.training.schedule import Schedule
from noisyrec.pipeline.specs.base import Code, Folder, Record, Spec
from noisyrec.privacy.guarantees.setting import Privacy

_LISTS = (
    "recommendations.parquet",
    "test_ranks.parquet",
    "valid_lists.parquet",
    "valid_ranks.parquet",
)


class Train(Spec):
    outputs = ("model.bin", "curve.parquet", "chosen.json", "released.json")

    split: Folder
    training_data: Folder
    # Only for a model that reads them.
    features: Folder | None
    model: Code
    trainer: Code
    hyperparameters: Mapping[str, Any]
    privacy: Privacy
    seed: int
    fold: int
    # See `privacy.mechanisms.mechanism.Traits`.
    fakes_count_in_validation: bool
    # Users are scored from their true rows, and not from those that a mechanism left.
    true_profiles: bool
    schedule: Schedule | None
    tuned: Folder | None
    # A point of a tuning grid leaves only its curve, and loses if it diverges.
    candidate: bool
    # For estimating the cost of the hyperparameters that tuning has yet to choose.
    stand_ins: Mapping[str, Any] = field(default_factory=dict, compare=False)


class TrainedModel(Record):
    folder: Folder
    # The folder's digest already stands for it.
    spec: Train = field(compare=False)


class Replay(Spec):
    outputs = ("replay.json",)

    split: Folder
    features: Folder | None
    model: Code
    hyperparameters: Mapping[str, Any]
    tuned: Folder | None
    privacy: Privacy


class Tune(Spec):
    outputs = ("choice.json", "candidates.parquet")

    candidates: Sequence[Mapping[str, Any]]
    trainings: Sequence[Folder]


class Recommend(Spec):
    outputs = _LISTS
    reads_model = True

    split: Folder
    training_data: Folder
    model: TrainedModel
    depth: int
    mask: Literal["perturbed", "original"]
    fakes_count_in_validation: bool
    decoys: int
    decoy_seed: int


class Rerank(Spec):
    outputs = (*_LISTS, "changes.json")

    split: Folder
    training_data: Folder
    lists: Folder
    reranker: Code
    weight: float
    k: int
    has_decoys: bool
    candidates: int
    # Under central DP: the training whose released counts stand in for other users' rows.
    released: Folder | None


class Compared(Record):
    """One fold's lists, and those of the plain run without DP."""

    split: Folder
    lists: Folder
    baseline: Folder | None


class Evaluate(Spec):
    outputs = ("per_user.parquet", "spread.parquet", "exposure.parquet", "validation_users.parquet")

    folds: Sequence[Compared]
    lengths: Sequence[int]
    # Beyond those of every study: each one's name and code.
    metrics: Sequence[tuple[str, Code]]
