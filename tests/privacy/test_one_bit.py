import math
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, boolean_matrices, matrix, random_rows

from noisyrec.config.names import MECHANISMS
from noisyrec.data.index import Index
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.data.splits.split import TEST, TRAIN, VALID, write_split
from noisyrec.pipeline.specs.privacy import Perturb, RowMechanism
from noisyrec.pipeline.steps import perturb
from noisyrec.pipeline.steps.task import Task
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.privacy.mechanisms.one_bit import one_bit
from noisyrec.streams import stream


def assert_rate(observed, trials, chance):
    assert abs(observed - trials * chance) <= 4 * math.sqrt(trials * chance * (1 - chance))


@pytest.mark.parametrize("epsilon", [0, 0.01, 0.1, 1, 2, 5])
def test_keep_and_add_rates_match_the_formula(epsilon):
    rows = random_rows(2000, 500, density=0.1)
    out = one_bit(rows, epsilon, np.random.default_rng(0))
    kept, p = out.multiply(rows).nnz, math.exp(epsilon) / (math.exp(epsilon) + 1)
    assert_rate(kept, rows.nnz, p)
    assert_rate(out.nnz - kept, rows.nnz, 1 - p)


@pytest.mark.parametrize(
    ("profile", "share_drawn"), [([1, 0, 0, 1, 0, 0, 0], 2 / 5), ([1, 1, 0, 1, 1, 0, 1], 1)]
)
def test_each_absent_item_is_as_likely_as_the_next(profile, share_drawn):
    users = 20_000
    out = one_bit(matrix([[1] * 7] + [profile] * users), 1, np.random.default_rng(0))
    for item in np.flatnonzero(np.equal(profile, 0)):
        assert_rate(out[1:, [item]].nnz, users, share_drawn / (math.e + 1))


@given(boolean_matrices(), st.sampled_from([0, 0.5, 3]), st.integers(0, 99))
def test_fakes_come_from_the_catalogue_and_never_outnumber_the_positives(dense, epsilon, seed):
    out = one_bit(matrix(dense), epsilon, np.random.default_rng(seed)).toarray() > 0
    assert not out[:, ~dense.any(0)].any()
    assert ((out & ~dense).sum(1) <= dense.sum(1)).all()


def test_a_huge_epsilon_changes_nothing():
    rows = random_rows(30, 30)
    assert (one_bit(rows, 1e6, np.random.default_rng(0)) != rows).nnz == 0


def test_swapping_held_out_items_leaves_the_training_data_unchanged(tmp_path):
    train = random_rows(30, 50)
    index = Index(*(pa.array([f"{n}" for n in range(size)]) for size in train.shape))

    def training_data(held_out_seed):
        held_out = pairs(random_rows(30, 50, seed=held_out_seed) > train)
        parts = np.r_[[TRAIN] * train.nnz, np.resize([VALID, TEST], len(held_out[0]))]
        users, items = np.hstack([pairs(train), held_out])
        order = np.lexsort((items, users))
        write_split(tmp_path, index, users[order], items[order], parts[order], np.ones(len(parts)))
        task = Task(tmp_path, tmp_path / "checkpoint", 1)
        mechanism = RowMechanism(code=MECHANISMS["one-bit"], privacy=Privacy("one-bit", 0.5))
        perturb.run(task, Perturb(split=str(tmp_path), mechanism=mechanism))
        return (
            from_pairs(*index.read(tmp_path / "training_data.parquet"), train.shape)
            .toarray()
            .tolist()
        )

    assert training_data(1) == training_data(2) != train.toarray().tolist()


def test_streams_differ_by_purpose_seed_and_epsilon_but_not_by_spelling():
    code = "".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    purposes = [*map(int, re.findall(r"(?m)^\w*STREAM = (\d+)", code))]
    assert len(purposes) >= 5
    keys = [
        (purpose, seed, eps) for purpose in purposes for seed in (0, 1) for eps in (0, 1, math.inf)
    ]
    assert len({stream(*key).random() for key in keys}) == len(keys)
    assert stream(3, 0, 1).random() == stream(3, 0, 1.0).random()
