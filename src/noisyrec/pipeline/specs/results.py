"""The steps that write a study's own folder. The records' keys are those of its tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from noisyrec.analysis.decision.searches import Search
from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.notice import Notice
from noisyrec.pipeline.specs.base import Folder, Spec, frozen


@frozen
class OnSplit:
    dataset: str
    protocol: str


@frozen
class SplitRecord(OnSplit):
    folds: Sequence[Folder]
    attributes: Folder | None
    features: Folder | None


@frozen
class ModelRecord(OnSplit):
    model: str
    hyperparameters: Mapping[str, Any]
    private_hyperparameters: Mapping[str, Any]
    tune: Folder | None


@frozen
class AuditRecord(OnSplit):
    mechanism: str
    epsilon: float
    folder: Folder


@frozen
class PrivacyRecord:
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


@frozen
class FoldRecord:
    split: Folder
    training_data: Folder
    training: Folder
    lists: Folder


@frozen
class RunRecord:
    cell: Cell
    seed: int
    folds: Sequence[FoldRecord]
    evaluation: Folder


@frozen
class AttackRecord:
    cell: Cell
    attack: str
    sees: str
    seeds: Sequence[Folder]


@frozen
class Aggregate(Spec):
    step = "aggregate"

    config: Mapping[str, Any]
    notices: Sequence[Notice]
    searches: Sequence[Search]
    steps: Sequence[Folder]
    splits: Sequence[SplitRecord]
    models: Sequence[ModelRecord]
    audits: Sequence[AuditRecord]
    privacy: Sequence[PrivacyRecord]
    attacks: Sequence[AttackRecord]
    # Each cell's seeds in a row.
    runs: Sequence[RunRecord]


@frozen
class Report(Spec):
    step = "report"

    results: str
    aggregate: Folder
    published_as: Mapping[str, str]
