"""The built-in datasets: where each lies, how it is laid out, and its hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyrec.config import recbole

Presets = dict[str, dict[str, Any]]

# Müllner et al. 2024, Table 2.
_ML_1M: Presets = {
    "ENMF": {
        "learning_rate": 0.01,
        "dropout_prob": 0.1,
        "embedding_size": 32,
        "negative_weight": 0.25,
    },
    "LightGCN": {
        "learning_rate": 0.0001,
        "embedding_size": 128,
        "n_layers": 1,
        "reg_weight": 0.0001,
    },
    "MultVAE": {
        "learning_rate": 0.01,
        "dropout_prob": 0.5,
        "latent_dimension": 64,
        "mlp_hidden_size": [800],
    },
}
_ML_100K: Presets = {
    "ENMF": _ML_1M["ENMF"],
    "LightGCN": _ML_1M["LightGCN"] | {"learning_rate": 0.003, "embedding_size": 64},
    "MultVAE": _ML_1M["MultVAE"] | {"learning_rate": 0.003, "mlp_hidden_size": [200]},
}
OWN_DATA_PRESETS: Presets = _ML_100K | {"ENMF": _ML_100K["ENMF"] | {"padding_term": False}}


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class BuiltIn:
    # The ratings file in the publisher's folder or archive. It has no header.
    filename: str
    separator: str
    fields: tuple[str, ...]
    presets: Presets
    # Where it comes from without a `path`: the web, or a file with a header in a package.
    origin: Download | Callable[[], Path]


_MOVIELENS = ("user", "item", "rating", "time")

DATASETS = {
    "ml-100k": BuiltIn(
        "u.data",
        "\t",
        _MOVIELENS,
        _ML_100K,
        lambda: recbole.package_folder() / "dataset_example" / "ml-100k" / "ml-100k.inter",
    ),
    "ml-1m": BuiltIn(
        "ratings.dat",
        "::",
        _MOVIELENS,
        _ML_1M,
        Download(
            "https://files.grouplens.org/datasets/movielens/ml-1m.zip",
            "md5:c4d9eecfca2ab87c1945afe126590906",
        ),
    ),
}
