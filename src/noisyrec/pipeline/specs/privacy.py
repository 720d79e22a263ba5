"""The steps that run a mechanism."""

from noisyrec.pipeline.specs.base import Folder, Spec, frozen
from noisyrec.privacy.guarantees.setting import Privacy


@frozen
class GroupAttribute:
    attributes: Folder
    name: str


@frozen
class RowMechanism:
    code: str
    privacy: Privacy
    groups: GroupAttribute | None = None


@frozen
class Perturb(Spec):
    step = "perturb"
    outputs = ("training_data.parquet", "training_data.npz", "density.json")

    split: Folder
    # Without one, the rows stay as they are.
    mechanism: RowMechanism | None = None
    seed: int = 0
    fold: int = 0


@frozen
class Audit(Spec):
    step = "audit"
    outputs = ("audit.parquet",)

    split: Folder
    mechanism: RowMechanism
    trials: int
