"""RecBole's general recommenders and their settings, read without importing RecBole (3 s)."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field, create_model

from noisyrec.config.values import AnyReal, Rate, Settings, Size, Weight, Whole
from noisyrec.errors import UserError

PREFIX = "recbole."
RUNNABLE = (
    "ADMMSLIM BPR CDAE ConvNCF DGCF DiffRec DMF EASE ENMF FISM GCMC ItemKNN LDiffRec LightGCN LINE "
    "MacridVAE MultiDAE MultiVAE NAIS NCEPLRec NeuMF NGCF NNCF Pop Random RecVAE SGL SimpleX "
    "SLIMElastic SpectralCF"
).split()
REFUSED = {
    "NCL": "it clusters with faiss, which RecBole does not install, in a training loop of its own",
    "RaCT": "it trains in three separate runs that hand files to each other",
}
# These name files that the cache cannot follow, or need timestamps or ratings.
_WITHHELD = {
    *("mf_pretrain_path", "mlp_pretrain_path", "use_pretrain", "pretrain_path"),
    *("pre_model_path", "train_method", "time-aware", "inter_matrix_type"),
}


class NegativeSampling(Settings):
    distribution: Literal["uniform", "popularity"] = "uniform"
    sample_num: Size = 1


class TrainerSettings(Settings):
    learning_rate: Rate = 0.001
    train_batch_size: Size = 2048
    learner: Literal["adam", "adamw", "sgd", "adagrad", "rmsprop"] = "adam"
    weight_decay: Weight = 0.0
    train_neg_sample_args: NegativeSampling = NegativeSampling()


def package_folder() -> Path:
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise UserError("RecBole is not installed. Run: pip install recbole==1.2.0")
    return Path(spec.origin).parent


@cache
def settings_of(name: str) -> type[Settings]:
    """A schema from RecBole's own defaults. RecBole itself ignores settings it does not know."""
    file = package_folder() / "properties" / "model" / f"{name}.yaml"
    defaults = yaml.safe_load(file.read_bytes()) if file.is_file() else None
    fields: dict[str, Any] = {
        key: (_kind(value), Field(default=value, validate_default=True))
        for key, value in (defaults or {}).items()
        if key not in _WITHHELD
    }
    return create_model(f"{name}Settings", __base__=TrainerSettings, **fields)


def _kind(default: object) -> Any:
    if isinstance(default, bool):
        return bool
    if isinstance(default, list):
        return list[_kind(default[0]) if default else Whole]  # type: ignore[misc]
    if isinstance(default, int):
        # Some whole defaults, such as SimpleX's negative_weight, are weights.
        return Annotated[AnyReal, AfterValidator(lambda x: int(x) if x.is_integer() else x)]
    try:
        float(str(default))
    except ValueError:
        return str
    return AnyReal
