"""The steps that write a study's own folder. The records' keys are those of its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from noisyrec.analysis.decision.searches import Search
from noisyrec.analysis.results.keys import Cell, Notice
from noisyrec.pipeline.specs.base import Folder, Record, Spec
from noisyrec.pipeline.specs.models import TrainedModel


class SplitRecord(Record):
    dataset: str
    protocol: str
    folds: Sequence[Folder]
    attributes: Folder | None
    features: Folder | None


class ModelRecord(Record):
    # That without DP.
    cell: Cell
    hyperparameters: Mapping[str, Any]
    private_hyperparameters: Mapping[str, Any]
    tune: Folder | None


class PrivacyRecord(Record):
    cell: Cell
    # The name of its kind of guarantee.
    trust: str
    unit: str
    # Whether we have proven the mechanism, or the private model's sensitivities.
    proven: bool
    # The audit or the replay check, unless they are off.
    check: Folder | None
    # A search tried it on its way to another epsilon.
    search_step: bool
    # Its model has a ranker, which a release can store and serve.
    releasable_model: bool


class Fold(Record):
    split: Folder
    training_data: Folder
    model: TrainedModel
    lists: Folder


class RunRecord(Record):
    cell: Cell
    seed: int
    folds: Sequence[Fold]
    evaluation: Folder


class AttackRecord(Record):
    cell: Cell
    attack: str
    sees: str
    seeds: Sequence[Folder]


class Aggregate(Spec):
    """Says where each result lies. Its lists are filled while the study is planned."""

    config: Mapping[str, Any]
    notices: Sequence[Notice]
    searches: list[Search] = field(default_factory=list)
    steps: list[Folder] = field(default_factory=list)
    splits: list[SplitRecord] = field(default_factory=list)
    models: list[ModelRecord] = field(default_factory=list)
    # By dataset, protocol, mechanism and epsilon.
    audits: list[tuple[tuple[str, str, str, float], Folder]] = field(default_factory=list)
    privacy: list[PrivacyRecord] = field(default_factory=list)
    attacks: list[AttackRecord] = field(default_factory=list)
    # Each cell's seeds in a row.
    runs: list[RunRecord] = field(default_factory=list)


class Report(Spec):
    results: str
    aggregate: Folder
    published_as: Mapping[str, str]
