"""Small data for tests, and the real data where it is at hand."""

import math
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from noisyrec.config.lookup import model_named
from noisyrec.models.building import build

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("NOISYREC_TEST_DATA", ROOT.parent / "shared" / "data"))


def real_data(name):
    if not (REAL_DATA / name).is_dir():
        pytest.skip(f"{name} may not be redistributed; put a copy in {REAL_DATA / name}")
    return REAL_DATA / name


def matrix(dense):
    return csr_array(np.asarray(dense, dtype=np.float32))


def random_rows(n_users, n_items, density=0.2, seed=0):
    return matrix(np.random.default_rng(seed).random((n_users, n_items)) < density)


def two_tastes(n_users=60, n_items=60, seed=0):
    """Even users like only even items, odd users only odd ones: training and validation rows."""
    draws = np.random.default_rng(seed).random((n_users, n_items))
    liked = np.add.outer(np.arange(n_users), np.arange(n_items)) % 2 == 0
    return matrix(liked & (draws < 0.7)), matrix(liked & (draws > 0.85))


def boolean_matrices(max_users=8, max_items=12):
    shapes = st.tuples(st.integers(1, max_users), st.integers(1, max_items))
    return shapes.flatmap(lambda shape: arrays(bool, shape))


def fit_outright(model, rows, seed=0, epsilon=math.inf, offered=None, **settings):
    entry = model_named(model)
    values, random = entry.schema(**settings).model_dump(), np.random.default_rng(seed)
    return build(entry.abilities, rows, random, values, epsilon=epsilon, **offered or {})


def build_learner(model, rows, kernels, seed=0, **settings):
    offered = {"kernels": kernels, "device": kernels.device}
    learner = fit_outright(model, rows, seed, offered=offered, **settings)
    learner.shape = rows.shape
    return learner


def score_everyone(model, rows):
    return np.asarray(model.scores(np.arange(rows.shape[0])))


def orders():
    """40 users' ratings of 60 items, with ids that careless code would change."""
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((40, 60)) < np.linspace(0.7, 0.2, 60))
    odd = "007 7 NA null 1e5 =1+1 12345678901234567890 żółć <b>x</b>".split()
    names = [*odd, *map("x{}".format, range(60 - len(odd)))]
    ratings = random.integers(1, 6, len(users))
    return pd.DataFrame(
        {"user": np.take(names, users), "item": np.take(names, items), "rating": ratings}
    )


def pair_set(table):
    return set(zip(table["user"], table["item"], strict=True))


def all_scores(learner):
    return np.concatenate(
        [block.cpu().numpy().copy() for _, block in learner.score_blocks(learner.shape)]
    )


SHOP = {
    "datasets": ["shop"],
    "sources": {"shop": {"path": "orders.csv", "min_user_interactions": 5}},
}


def examples(page, language="python"):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)
