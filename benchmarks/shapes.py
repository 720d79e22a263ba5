"""The data that the benchmarks run on. Only ML-1M is real."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from noisyrec.config import presets
from noisyrec.config.locations import data_files
from noisyrec.config.source import Source
from noisyrec.data.matrix import from_pairs, pairs, with_values
from noisyrec.data.splits.at_random import holdout
from noisyrec.data.splits.split import TRAIN, VALID

LASTFM_PRESETS, ML_1M_PRESETS = presets.LFM_USER_GROUPS, presets.ML_1M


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
        drawn = np.unique(users * shape.items + items)
        at = np.searchsorted(cells, drawn)
        new = cells[at % len(cells)] != drawn
        cells = np.insert(cells, at[new], drawn[new])
    users, items = np.divmod(cells, shape.items)
    # A real index is in hash order, which gives the cache no help.
    return from_pairs(users, random.permutation(shape.items)[items], (shape.users, shape.items))


def read_ml_1m(path: Path, threshold: str = "mean") -> csr_array:
    """With its ratings as values."""
    from noisyrec.data.sources import load_rows
    from noisyrec.data.splits.positives import select_positives

    data = load_rows(data_files("ml-1m", Source(path=path)).rows.values())
    chosen = select_positives(data, threshold, 20, 0)
    return with_values(chosen.matrix(), chosen.rows.values)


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
