"""The steps that run a mechanism, audit it, or attack what a run gives out."""

from noisyrec.pipeline.specs.base import Code, Folder, Record, Spec
from noisyrec.pipeline.specs.models import TrainedModel
from noisyrec.privacy.guarantees.setting import Privacy


class GroupAttribute(Record):
    attributes: Folder
    name: str


class RowMechanism(Record):
    code: Code
    privacy: Privacy
    groups: GroupAttribute | None = None


class Perturb(Spec):
    outputs = ("training_data.parquet", "training_data.npz", "density.json")

    split: Folder
    # Without one, the rows stay as they are.
    mechanism: RowMechanism | None = None
    seed: int = 0
    fold: int = 0


class Audit(Spec):
    outputs = ("audit.parquet",)

    split: Folder
    mechanism: RowMechanism
    trials: int


class TopK(Record):
    lists: Folder
    k: int


class Attack(Spec):
    outputs = ("figures.parquet",)
    reads_model = True

    split: Folder
    attributes: Folder | None
    training_data: Folder
    code: Code
    # Without one, it sees the training data.
    target: TopK | TrainedModel | None
