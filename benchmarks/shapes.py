"""The data that the benchmarks run on. Only ML-1M is real."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from noisyrec.config.datasets import DATASETS
from noisyrec.data.holdout import holdout
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.data.split import TRAIN, VALID

# Müllner et al. 2024, Table 2, for LastFM User Groups.
LASTFM_PRESETS = {
    "ENMF": {
        "learning_rate": 0.001,
        "dropout_prob": 0.25,
        "embedding_size": 128,
        "negative_weight": 0.25,
    },
    "LightGCN": {"learning_rate": 0.001, "embedding_size": 128, "n_layers": 4, "reg_weight": 0.01},
    "MultVAE": {
        "learning_rate": 0.001,
        "dropout_prob": 0.5,
        "latent_dimension": 128,
        "mlp_hidden_size": [600],
    },
}
ML_1M_PRESETS = DATASETS["ml-1m"].presets


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    rows: int


LASTFM = Shape(2_999, 78_799, 348_437)
ML_1M = Shape(6_038, 3_533, 575_281)


def generate(shape: Shape) -> csr_array:
    """Exactly this shape, with log-normal profile sizes and Zipf-like item popularity."""
    random = np.random.default_rng(0)
    activity = random.lognormal(sigma=0.7, size=shape.users)
    popularity = 1 / (np.arange(shape.items) + 30)
    # Every user and every item appears.
    first = np.arange(max(shape.users, shape.items))
    cells = np.unique(first % shape.users * shape.items + first % shape.items)
    while missing := shape.rows - len(cells):
        users = random.choice(shape.users, missing, p=activity / activity.sum())
        items = random.choice(shape.items, missing, p=popularity / popularity.sum())
        cells = np.union1d(cells, users * shape.items + items)
    users, items = np.divmod(cells, shape.items)
    # A real index is in hash order, which gives the cache no help.
    return from_pairs(users, random.permutation(shape.items)[items], (shape.users, shape.items))


def read_ml_1m(folder: Path) -> csr_array:
    import duckdb

    from noisyrec.data.index import Index
    from noisyrec.data.positives import select_positives
    from noisyrec.data.reading import read_ratings

    known = DATASETS["ml-1m"]
    with duckdb.connect() as database, tempfile.TemporaryDirectory() as scratch:
        path = folder / known.filename if folder.is_dir() else folder
        layout = {"member": known.filename, "separator": known.separator, "fields": known.fields}
        read_ratings(database, path, Path(scratch), **layout)
        table, _ = select_positives(database, "mean", 20, 0)
    return Index.of(table).matrix(table)


def train_and_valid(positives: csr_array) -> tuple[csr_array, csr_array]:
    parts = holdout(positives, np.random.default_rng(0), 0.2, 0.2)
    users, items = pairs(positives)
    train, valid = (
        from_pairs(users[parts == part], items[parts == part], positives.shape)
        for part in (TRAIN, VALID)
    )
    return train, valid


def cases(ml_1m: Path | None) -> Iterator[tuple[str, dict, tuple[csr_array, csr_array]]]:
    """Each dataset's name, its hyperparameters, and its training and validation rows."""
    if ml_1m:
        yield "ML-1M", ML_1M_PRESETS, train_and_valid(read_ml_1m(ml_1m))
    else:
        print("Skipping ML-1M: name a copy with --ml-1m, or ML_1M= for make.", file=sys.stderr)
    yield "Last.fm shape", LASTFM_PRESETS, train_and_valid(generate(LASTFM))
