"""Lists and metrics, against cases worked by hand and against RecBole."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from recbole.evaluator import metrics as recbole_metrics
from samples import boolean_matrices, matrix

from noisyrec.data.matrix import pairs
from noisyrec.errors import UserError
from noisyrec.evaluation import ranking
from noisyrec.evaluation.accuracy import ACCURACY, HeldOut
from noisyrec.evaluation.per_user import Outcome, per_user
from noisyrec.evaluation.popularity import Popularity
from noisyrec.evaluation.summary import CELL, average_seeds, summarise_run
from noisyrec.models.recbole import setup


class Fixed:
    thread_safe = True

    def __init__(self, scores):
        self.table = np.asarray(scores, np.float32)

    def scores(self, users):
        return self.table[users].copy()


def items(*letters):
    return matrix([[item in chosen for item in "abcde"] for chosen in letters])


# phi is .8, .6, .4, .4 and .2, so `a` is the one popular item. The users' shares of it are
# 1, 1/2, 1/3, 1/4 and 0, and their Gammas .8, .7, .6, .5 and .4.
POPULARITY = Popularity.of(items("a", "ab", "abc", "abde", "cd"))
# Every user has two test items. Recalls at 2 are .5, 0, 1, .5 and .5; ARPs .5, .3, .7, .4 and .5.
BASE = Outcome(
    items("bc", "de", "ab", "cd", "bd"),
    HeldOut.of(np.repeat(range(5), 2), np.array([1, 3, 4, 3, 1, 2, 2, 5, 1, 4.0]), 5),
)
# Recalls are 1, .5, 1, 0 and 0; ARPs .7, .4, .7, .7 and .6. The third list stays as it was.
PRIVATE = Outcome(
    items("ab", "cd", "ab", "ab", "ad"),
    HeldOut.of(np.repeat(range(5), 2), np.array([1, 2, 1, 3, 1, 2, 3, 5, 3, 4.0]), 5),
)


def summary_of(run, baseline):
    return summarise_run(per_user(run, baseline, POPULARITY, k=2)).set_index(["group", "metric"])[
        "value"
    ]


def test_popularity_and_groups():
    np.testing.assert_allclose(POPULARITY.items, [0.8, 0.6, 0.4, 0.4, 0.2])
    np.testing.assert_allclose(POPULARITY.profiles, [0.8, 0.7, 0.6, 0.5, 0.4])
    assert list(POPULARITY.groups) == ["U_high", "U_mid", "U_mid", "U_mid", "U_low"]


def test_without_dp():
    summary = summary_of(BASE, None)
    expected = {
        ("all", "recall"): 0.5,
        ("all", "arp"): 2.4 / 5,
        ("all", "poplift"): (2.4 - 3) / 3,
        ("U_low", "poplift"): 0.25,
        ("U_high", "poplift"): -0.375,
        ("all", "gap"): 0.625,
    }
    assert summary[list(expected)].to_dict() == pytest.approx(expected)
    assert "impacted_pct" not in summary["all"]


def test_under_dp():
    poplift = (2.4 - 2.4) / 2.4  # Over the four impacted users.
    expected = {
        ("all", "recall"): 0.5,
        ("all", "arp"): 3.1 / 5,
        ("all", "impacted_pct"): 80,
        ("all", "jaccard"): (2 / 3 + 2 / 3 + 1 + 2 / 3) / 4,
        ("all", "delta_recall_pct"): (100 - 100 - 100) / 3,  # The second user's base is 0.
        ("all", "delta_arp_pct"): (40 + 100 / 3 + 75 + 20) / 4,
        ("all", "poplift"): poplift,
        ("all", "delta_poplift_pct"): 100 * (poplift + 0.2) / -0.2,
        ("U_low", "poplift"): 0.5,
        ("U_high", "poplift"): -0.125,
        ("U_low", "delta_poplift_pct"): 100,
        ("all", "gap"): 0.625,
    }
    assert summary_of(PRIVATE, BASE)[list(expected)].to_dict() == pytest.approx(expected)


def test_a_figure_over_no_impacted_users_is_missing_not_zero():
    summary = summary_of(BASE, BASE)["all"]
    assert summary["impacted_pct"] == 0
    assert summary[["jaccard", "delta_recall_pct", "poplift", "gap"]].isna().all()


def test_the_gap_is_taken_after_averaging_the_seeds():
    seeds = {
        ("U_low", "poplift"): [1, 0],
        ("U_high", "poplift"): [0, 0.5],
        ("all", "gap"): [1, 0.5],
    }
    rows = [(*"dpmn", 1.0, *key, float(value)) for key, values in seeds.items() for value in values]
    summary = average_seeds(pd.DataFrame(rows, columns=[*CELL, "group", "metric", "value"]))
    assert summary["value"].tolist() == [0.5, 0.25, 0.25]


def test_accuracy_by_hand():
    held = HeldOut.of(np.array([0, 0, 0, 1, 2]), np.array([9, 1, 3, 8, np.inf]), 3)
    found = {name: metric(held, 3).tolist() for name, metric in ACCURACY.items()}
    assert found["recall"] == pytest.approx([2 / 3, 0, 0])
    assert found["ndcg"] == pytest.approx([1.5 / (1.5 + 1 / math.log2(3)), 0, 0])
    assert found["map"] == pytest.approx([(1 + 2 / 3) / 3, 0, 0])
    assert found["mrr"] == pytest.approx([1, 1 / 8, 0])


@given(boolean_matrices().filter(lambda relevant: relevant.any(1).all()), st.integers(1, 12))
def test_accuracy_equals_recboles(relevant, k):
    config = setup.configure("BPR", {}, setup.torch.device("cpu"), 0)
    users, places = np.nonzero(relevant)
    held = HeldOut.of(users, places + 1.0, len(relevant))
    for name, theirs in {"recall": "Recall", "ndcg": "NDCG", "map": "MAP"}.items():
        expected = getattr(recbole_metrics, theirs)(config).metric_info(
            relevant[:, :k], relevant.sum(1)
        )
        np.testing.assert_allclose(ACCURACY[name](held, k), expected[:, -1])


@given(boolean_matrices(), st.integers(1, 15), st.integers(1, 3), st.data())
def test_ranking_equals_a_plain_sort(masked, depth, threads, data):
    values = st.sampled_from([-np.inf, -1, 0, 0.5, 2])
    scores = data.draw(arrays(np.float32, masked.shape, elements=values))
    held_out = matrix(data.draw(arrays(bool, masked.shape)) & ~masked)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "BLOCK_CELLS", 20)
        found = ranking.rank(Fixed(scores), matrix(masked), held_out, depth, threads)
    ranks = {}
    for user, row in enumerate(scores):
        candidates = sorted(np.flatnonzero(~masked[user] & (row > -np.inf)), key=lambda i: -row[i])
        ranks |= {(user, item): rank for rank, item in enumerate(candidates, 1)}
    listed = [(*pair, rank, scores[pair]) for pair, rank in ranks.items() if rank <= depth]
    assert list(zip(found.users, found.items, found.ranks, found.scores, strict=True)) == listed
    expected = [ranks.get(pair, np.inf) for pair in zip(*pairs(held_out), strict=True)]
    assert found.held_out_ranks.tolist() == expected


def test_nan_scores_are_refused():
    with pytest.raises(UserError, match="NaN scores"):
        ranking.rank(Fixed([[1, np.nan]]), matrix([[0, 0]]), matrix([[1, 0]]), 10)
