"""RecBole's recommenders and their settings, read without importing RecBole (3 s)."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, create_model
from ruamel.yaml import YAML

from noisyrec.errors import UserError
from noisyrec.values import (
    Count,
    Dropout,
    Layers,
    Passes,
    Rate,
    Real,
    Settings,
    Size,
    Weight,
    Width,
    within,
)

PREFIX = "recbole."
GENERAL = (
    "ADMMSLIM BPR CDAE ConvNCF DGCF DiffRec DMF EASE ENMF FISM GCMC ItemKNN LDiffRec LightGCN LINE "
    "MacridVAE MultiDAE MultiVAE NAIS NCEPLRec NeuMF NGCF NNCF Pop Random RecVAE SGL SimpleX "
    "SLIMElastic SpectralCF"
).split()
# These read each user's items in their order.
SEQUENTIAL = (
    "BERT4Rec Caser CORE FOSSIL FPMC GCSAN GRU4Rec HGN HRM LightSANs NARM NextItNet NPE RepeatNet "
    "SASRec SHAN SINE SRGNN STAMP TransRec"
).split()
RUNNABLE = GENERAL + SEQUENTIAL
REFUSED = {
    **dict.fromkeys(
        ("DIEN", "DIN", "FDSA", "GRU4RecF", "GRU4RecKG", "KSR", "S3Rec", "SASRecF"),
        "it reads item features or a knowledge graph from files in RecBole's own format",
    ),
    "FEARec": "its sampling never ends where all the sequences before an item are equal",
    "NCL": "it clusters with faiss, which RecBole does not install, in a training loop of its own",
    "RaCT": "it trains in three separate runs that hand files to each other",
}
# These name files that the cache cannot follow, or need timestamps or ratings.
_WITHHELD = {
    *("mf_pretrain_path", "mlp_pretrain_path", "use_pretrain", "pretrain_path"),
    *("pre_model_path", "train_method", "time-aware", "inter_matrix_type", "transform"),
}

_Fraction = Annotated[Real, Field(ge=0, le=1)]
_Exponent = Annotated[Real, within(-10, 10)]
# RecBole checks few of its settings. The first pattern that ends `Model.setting` gives its kind.
_KINDS: dict[str, Any] = {
    r"embedding_size|hidden_size(_list)?|dimension|_dims?|dims_dnn|weight_size": Width,
    r"rank|kfac|n_factors|n_cate|cnn_\w+|num_conv_kernel|kernel_size|neigh_num|history_len": Width,
    r"inner_size|n_heads|\.n[vh]|k_interests|prototype_size|interest_size|dilations": Width,
    r"dropout(_probs?)?|corruption_ratio|drop_ratio": Dropout,
    r"n_layers|num_layers|block_num|\.step": Layers,
    r"ADMMSLIM\.k|n_iterations|_epochs|\.steps": Passes,
    r"anneal_steps|sampling_steps|split_to|num_basis_functions": Annotated[Count, within(0, 1e18)],
    r"tau|rho|temperature|tau_ratio|layer_norm_eps": Rate,
    r"l1_ratio|SimpleX\.gamma|mask_ratio|ft_ratio|GCSAN\.weight|FOSSIL\.alpha": _Fraction,
    r"(ADMMSLIM|FISM|NAIS)\.alpha|(NAIS|NCEPLRec)\.beta": _Exponent,
    r"margin": Annotated[Real, Field(ge=-1, le=1)],
    # Weights whose defaults are whole.
    r"SimpleX\.negative_weight|resolution|w_max": Annotated[
        Weight, AfterValidator(lambda weight: int(weight) if weight.is_integer() else weight)
    ],
    r"LINE\.order": Annotated[Size, Field(le=2)],
    r"accum": Literal["stack", "sum"],
    r"aggregator": Literal["mean", "user_attention", "self_attention"],
    r"algorithm": Literal["prod", "concat"],
    r"hid_activation": Literal["relu", "sigmoid", "tanh"],
    r"out_activation": Literal["sigmoid", "relu"],
    r"CDAE\.loss_type": Literal["BCE", "MSE"],
    r"FPMC\.loss_type": Literal["BPR"],
    r"(CORE|RepeatNet)\.loss_type": Literal["CE"],
    r"loss_type": Literal["CE", "BPR"],
    r"hidden_act": Literal["gelu", "relu", "swish", "tanh", "sigmoid"],
    r"dnn_type": Literal["trm", "ave"],
    r"pooling_type(_layer_\d)?": Literal["average", "max"],
    r"mean_type": Literal["x0", "eps"],
    r"neigh_info_method": Literal["random", "knn", "louvain"],
    r"noise_schedule": Literal["linear", "linear-var", "cosine", "binomial"],
    r"SGL\.type": Literal["ED", "ND", "RW"],
}


class NegativeSampling(Settings):
    distribution: Literal["uniform", "popularity"] = "uniform"
    sample_num: Width = 1


class TrainerSettings(Settings):
    learning_rate: Rate = 0.001
    train_batch_size: Size = 2048
    learner: Literal["adam", "adamw", "sgd", "adagrad", "rmsprop"] = "adam"
    weight_decay: Weight = 0.0
    train_neg_sample_args: NegativeSampling = NegativeSampling()


class SequenceSettings(TrainerSettings):
    MAX_ITEM_LIST_LENGTH: Annotated[Size, within(2, 10_000)] = 50


def package_folder() -> Path:
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise UserError("RecBole is not installed. Run: pip install recbole==1.2.0")
    return Path(spec.origin).parent


@cache
def settings_of(name: str) -> type[Settings]:
    """Make a schema of RecBole's own defaults, since RecBole ignores settings it does not know."""
    file = package_folder() / "properties" / "model" / f"{name}.yaml"
    defaults = YAML(typ="safe").load(file) if file.is_file() else None
    fields: dict[str, Any] = {
        key: (_kind(f"{name}.{key}", value), Field(default=value, validate_default=True))
        for key, value in (defaults or {}).items()
        if key not in _WITHHELD
    }
    base = SequenceSettings if name in SEQUENTIAL else TrainerSettings
    return create_model(f"{name}Settings", __base__=base, **fields)


def _kind(setting: str, default: object) -> Any:
    """Return the type that a setting's values must have, by its name or else by its default."""
    if isinstance(default, list):
        items: Any = list[_kind(setting, default[0] if default else 1)]  # type: ignore[misc]
        # A list of weights has one for each term of the loss.
        is_fixed = setting.endswith(("_weights", ".reg_weight", ".dropout_probs"))
        return Annotated[items, _of_length(len(default))] if is_fixed else items
    for pattern, kind in _KINDS.items():
        if re.search(f"({pattern})$", setting):
            return kind
    return {bool: bool, int: Size, float: Weight, str: str}[type(default)]


def _of_length(length: int) -> AfterValidator:
    def check(weights: list[float]) -> list[float]:
        if len(weights) != length:
            raise ValueError(f"should list {length} weights, not {len(weights)}")
        return weights

    return AfterValidator(check)
