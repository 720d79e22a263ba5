"""The steps that run a mechanism, audit it, or attack what a run gives out."""

from noisyrec.pipeline.specs.base import Folder, Spec, frozen
from noisyrec.pipeline.specs.models import Recommend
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


@frozen
class TopK:
    lists: Folder
    k: int


@frozen
class QueriedModel:
    # It scores the split's users as it does for these lists.
    scoring: Recommend
    scores_new_users: bool


@frozen
class Attack(Spec):
    step = "attack"
    outputs = ("figures.parquet",)
    reads_model = True

    split: Folder
    attributes: Folder | None
    training_data: Folder
    # As `module:function`.
    code: str
    # Without one, it sees the training data.
    target: TopK | QueriedModel | None
