import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import boolean_matrices, matrix, random_rows, score_everyone, two_tastes

from noisyrec.models.content import Content
from noisyrec.models.hybrid import blend, lifts, tastes
from noisyrec.models.hybrid.denoising import likely_counts, likely_means
from noisyrec.models.hybrid.plain import Hybrid
from noisyrec.models.hybrid.private import PER_USER, PrivateHybrid
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.replay import replay_check

UNITS = pytest.mark.parametrize("unit", PrivateHybrid.units)
ROWS = two_tastes(600, 30)[0]
FEATURES = {
    "telling": matrix(np.eye(2)[np.arange(30) % 2]),
    "useless": matrix(np.eye(15)[np.arange(30) // 2]),
    "none": matrix(np.zeros((30, 0))),
}


def long_tail(n_users=3_000, n_items=900):
    """Six tastes, with too little in the frequent items for a Gram matrix alone."""
    liked = np.add.outer(np.arange(n_users), -np.arange(n_items)) % 6 == 0
    chances = np.where(np.arange(n_items) < 60, 0.3, 0.1)
    return matrix(liked & (np.random.default_rng(0).random(liked.shape) < chances))


class Recording(Budget):
    def __init__(self, epsilon, unit):
        super().__init__(epsilon, 1e-5, unit, np.random.default_rng(1))
        self.releases = []

    def release(self, total, *, sensitivity, share):
        self.releases.append(total / sensitivity)
        return super().release(total, sensitivity=sensitivity, share=share)


def fit(unit, features, rows=ROWS, epsilon=4.0, **settings):
    budget, random = Recording(epsilon, unit), np.random.default_rng(0)
    return PrivateHybrid(rows, random, features=features, budget=budget, **settings), budget


def audit(unit, features, rows=ROWS, epsilon=4.0):
    def train(rows, valid, budget):
        return PrivateHybrid(rows, np.random.default_rng(0), features=features, budget=budget)

    return replay_check(train, rows, rows, epsilon, 1e-5, unit, 0)


def share_liked(model, profiles):
    """Of the users of two tastes, those whose best new item is of their own."""
    scores = score_everyone(pickle.loads(pickle.dumps(model)).for_profiles(profiles), profiles)
    best = np.where(profiles.toarray(), -np.inf, scores).argmax(axis=1)
    return np.mean((best + np.arange(len(best))) % 2 == 0)


def test_content_scores_the_cosine_and_reads_no_other_user():
    features = matrix([[1, 0], [0, 1], [0.6, 0.8], [0, 0]])
    rows = matrix([[1, 1, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]])
    scores = score_everyone(Content(rows, None, features=features), rows)
    np.testing.assert_allclose(scores[0], np.array([1, 1, 1.4, 0]) / math.sqrt(2), 1e-6)
    assert not scores[1].any()
    alone = Content(matrix(np.zeros((1, 4))), None, features=features).for_profiles(rows[[2]])
    assert (score_everyone(alone, rows[[2]]) == scores[2]).all()


@pytest.mark.parametrize("features", FEATURES)
def test_hybrid_without_dp_learns_planted_tastes_whatever_the_seed(features):
    first, second = (
        Hybrid(ROWS, np.random.default_rng(seed), features=FEATURES[features]) for seed in (0, 1)
    )
    assert share_liked(first, two_tastes(40, 30, seed=1)[0]) > 0.95
    assert (score_everyone(first, ROWS) == score_everyone(second, ROWS)).all()


@UNITS
@pytest.mark.parametrize("features", FEATURES)
def test_private_hybrid_learns_planted_tastes_within_its_budget(unit, features):
    model, budget = fit(unit, FEATURES[features])
    assert share_liked(model, two_tastes(40, 30, seed=1)[0]) > 0.95
    assert (model.chosen["feature_agreement"] > 0.4) == (features == "telling")
    assert budget.left < 1e-9
    assert 2 < audit(unit, FEATURES[features]) <= budget.spent() <= 4
    assert not model.notices


@pytest.mark.parametrize(("unit", "epsilon"), [("user", 4), ("interaction", 1.3)])
def test_a_sweep_after_the_gram_matrix_reaches_rarer_items(unit, epsilon):
    rows, features = long_tail(), matrix(np.zeros((900, 0)))
    model, budget = fit(unit, features, rows, epsilon)
    assert [total.ndim for total in budget.releases] == [1, 1, 2]
    rare = matrix(np.eye(900)[60:])
    best = score_everyone(model.for_profiles(rare), rare).argmax(axis=1)
    assert np.mean(best % 6 == np.arange(len(best)) % 6) > 0.7
    assert budget.left < 1e-9
    assert audit(unit, features, rows, epsilon) <= budget.spent()


@UNITS
def test_features_rank_an_item_that_nobody_has(unit):
    rows = matrix(ROWS.toarray() * (np.arange(30) < 28))
    scores = score_everyone(fit(unit, FEATURES["telling"], rows)[0].for_profiles(rows), rows)
    assert (scores[::2, 28] > scores[::2, 29]).all()
    assert (scores[1::2, 29] > scores[1::2, 28]).all()


@UNITS
def test_a_tiny_budget_without_features_gives_a_popularity_list_and_a_notice(unit):
    model, budget = fit(unit, FEATURES["none"], epsilon=0.001)
    [notice] = model.notices
    assert "noisy popularity" in notice
    by_counts = score_everyone(model.for_profiles(ROWS), ROWS)[:, np.argsort(model.item_counts)]
    assert (np.diff(by_counts) >= 0).all()
    assert audit(unit, FEATURES["none"], epsilon=0.001) <= budget.spent()
    assert budget.left < 1e-9


@pytest.mark.parametrize("features", FEATURES)
def test_an_empty_profile_gets_the_list_by_released_counts(features):
    model, empty = fit("user", FEATURES[features])[0], matrix(np.zeros((1, 30)))
    [scores] = score_everyone(model.for_profiles(empty), empty)
    assert np.argsort(scores).tolist() == np.argsort(model.item_counts).tolist()


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("max_items", [1, 12])
def test_max_items_bounds_the_releases(features, max_items):
    model, _ = fit("user", FEATURES[features], max_items=max_items)
    assert model.chosen["kept_items"] <= max_items
    assert np.isfinite(score_everyone(model.for_profiles(ROWS), ROWS)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize(
    "dense", [[[1]], [[1, 1]], [[1], [0]], np.zeros((3, 4)), np.ones((3, 4)), np.eye(12)]
)
def test_degenerate_rows_give_finite_scores(features, dense):
    rows = matrix(dense)
    features = FEATURES[features][: rows.shape[1]]
    models = [kind(rows, None, features=features) for kind in (Content, Hybrid)]
    for unit in PrivateHybrid.units:
        models += [fit(unit, features, rows, epsilon)[0] for epsilon in (0.01, 1e6)]
    for model in models:
        assert np.isfinite(score_everyone(model.for_profiles(rows), rows)).all()


def sums(dense, unit, seed):
    """Each release but the counts, over its stated sensitivity. Only `dense` is private."""
    rows, random = matrix(dense), np.random.default_rng(seed)
    n_items = rows.shape[1]
    counts, kept = random.random(n_items) + 0.1, random.permutation(n_items)[: n_items - seed % 2]
    places = tastes.in_unit_ball(random.normal(size=(n_items, seed % 3 + 1)), counts)
    budget = Recording(1, unit)
    if len(kept) > 1:
        lifts.Gram(rows, counts, kept).release(budget, 1)
    ranker = blend.ranker_of(counts, matrix(places), places, places, blend.BY_FEATURES)
    lists = blend.Shortlists.of(ranker, rows, *blend.hidden_rows(rows, random, len(dense)), random)
    return [
        *budget.releases,
        tastes.context_sums(rows, places, kept, budget) / tastes.SENSITIVITY[unit],
        tastes.agreement(rows, places, budget) / PER_USER[unit],
        lists.slopes(random.normal(size=5)) / PER_USER[unit],
    ]


@settings(max_examples=60)
@given(dense=boolean_matrices(3, 12), seed=st.integers(0, 999))
def test_no_neighbour_moves_a_release_past_its_sensitivity(dense, seed):
    def moved(other, unit):
        pairs = zip(sums(dense, unit, seed), sums(other, unit, seed), strict=True)
        return max(np.linalg.norm(first - second) for first, second in pairs)

    absent, flipped = dense.copy(), dense.copy()
    absent[0] = False
    flipped[0, 0] ^= True
    assert moved(absent, "user") <= 1 + 1e-6
    assert moved(flipped, "interaction") <= 1 + 1e-6
    assert moved(absent, "interaction") <= math.sqrt(dense[0].sum()) + 1e-6


@pytest.mark.parametrize("n", [2, 5, 40])
def test_one_row_moves_the_context_sums_by_nearly_their_sensitivity_and_no_more(n):
    worst = 0
    for length in np.linspace(0, 1, 101):
        # The new item pulls against all others, or at a right angle.
        for new in ([-1, 0], [0, 1]):
            places = np.array([new] + [[length, 0]] * n, np.float32)
            before, after = (
                tastes.context_sums(
                    matrix([[has] + [1] * n]), places, np.arange(n + 1), Recording(1, "interaction")
                )
                for has in (0, 1)
            )
            worst = max(worst, np.linalg.norm(after - before))
    assert 1.2 < worst <= tastes.SENSITIVITY["interaction"]


def test_a_users_hidden_rows_do_not_follow_from_other_users():
    rows = random_rows(50, 40, 0.4)
    fewer = matrix(rows.toarray() * (np.arange(50) > 0)[:, None])
    (asked, hidden), (same, others) = (
        blend.hidden_rows(one, np.random.default_rng(0), 50) for one in (rows, fewer)
    )
    assert asked.tolist() == same.tolist()
    assert (hidden[1:] != others[1:]).nnz == 0
    assert hidden.nnz / rows.nnz == pytest.approx(0.25, abs=0.02)


def test_likely_counts_are_nearer_the_truth_and_keep_the_order():
    random = np.random.default_rng(0)
    true = random.pareto(1.2, 5_000)
    released = true + random.normal(0, 3, 5_000)
    likely = likely_counts(released, 3)
    assert np.std(likely - true) < 0.6 * 3
    assert likely.min() > 0
    assert (np.diff(likely[np.argsort(released)]) >= 0).all()


def test_likely_means_follow_the_traits_only_where_those_explain_them():
    random = np.random.default_rng(0)
    traits, kept = random.normal(0, 0.3, (500, 4)), np.arange(400)
    true = np.column_stack([traits[:, 0], random.normal(0, 0.3, 500)])
    noisy = true[kept] + random.normal(0, 0.1, (400, 2))
    likely = likely_means(noisy, np.full(400, 0.01), kept, traits)
    np.testing.assert_allclose(likely[:, 0], true[:, 0], atol=0.05)
    np.testing.assert_allclose(likely[kept, 1], noisy[:, 1], rtol=0.2, atol=0.02)
    assert np.abs(likely[400:, 1]).max() < 0.1
