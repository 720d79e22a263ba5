import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import matrix, random_rows, score_everyone, two_tastes
from scipy.sparse import hstack, vstack
from scipy.special import log_softmax

from noisyrec.data.items.features import FeatureColumn
from noisyrec.models.content import Content
from noisyrec.models.hybrid import blend, counts, periods, route, sweeps
from noisyrec.models.hybrid.denoising import likely_counts, likely_means, likely_parts
from noisyrec.models.hybrid.plain import Hybrid
from noisyrec.models.hybrid.private import PrivateHybrid
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.budgets.skellam import SkellamBudget
from noisyrec.privacy.checks.probes import histories_of
from noisyrec.privacy.checks.replay import replay_check
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import HybridRanker

UNITS = pytest.mark.parametrize("unit", PrivateHybrid.units)
CLOCKS = pytest.mark.parametrize("clock", [None, "order", "days"])
ROWS = two_tastes(600, 30)[0]
FEATURES = {
    "telling": matrix(np.eye(2)[np.arange(30) % 2]),
    "useless": matrix(np.eye(15)[np.arange(30) // 2]),
    "none": matrix(np.zeros((30, 0))),
}


def long_tail(n_users=3_000, n_items=900):
    """Six tastes, with most rows outside the 60 frequent items."""
    liked = np.add.outer(np.arange(n_users), -np.arange(n_items)) % 6 == 0
    chances = np.where(np.arange(n_items) < 60, 0.3, 0.1)
    return matrix(liked & (np.random.default_rng(0).random(liked.shape) < chances))


def timed(users, items, ages, shape, clock, repeats=False):
    events = np.array(users, int), np.array(items, int), shape
    ages = np.array(ages, float) if clock else None
    return Histories.of_events(*events, ages, clock == "days", repeats)


def budget_of(epsilon, unit="user"):
    return Budget(epsilon, 1e-5, unit, np.random.default_rng(1))


def train(rows, features=None, budget=None, **settings):
    """Without a budget, it is the plain model."""
    if isinstance(rows, Histories):
        rows, settings = rows.rows, settings | {"histories": rows}
    features = matrix(np.zeros((rows.shape[1], 0))) if features is None else features
    settings = {"feature_columns": [FeatureColumn("tags", "tags", 0, features.shape[1])]} | settings
    if budget:
        settings["budget"] = budget
    kind = PrivateHybrid if budget else Hybrid
    return kind(rows, np.random.default_rng(0), features=features, **settings)


def audit(unit, features, rows=ROWS, epsilon=4.0):
    return replay_check(
        lambda rows, valid, budget: train(rows, features, budget),
        rows,
        rows,
        epsilon,
        1e-5,
        unit,
        0,
    )


def best_new(model, histories):
    scores = pickle.loads(pickle.dumps(model)).ranker.scores(histories)
    return np.where(histories.rows.toarray(), -np.inf, scores).argmax(axis=1)


def share_liked(model, profiles, n_tastes=2):
    """Of users who take the tastes in turn, those whose best new item is of their own."""
    best = best_new(model, Histories(profiles))
    return np.mean((best - np.arange(len(best))) % n_tastes == 0)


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
    model = train(ROWS, FEATURES[features])
    assert share_liked(model, two_tastes(40, 30, seed=1)[0]) > 0.95
    columns = [FeatureColumn("tags", "tags", 0, FEATURES[features].shape[1])]
    other = Hybrid(ROWS, None, features=FEATURES[features], feature_columns=columns)
    assert (score_everyone(model, ROWS) == score_everyone(other, ROWS)).all()


@UNITS
@pytest.mark.parametrize("features", FEATURES)
def test_private_hybrid_learns_planted_tastes_within_its_budget(unit, features):
    model = train(ROWS, FEATURES[features], budget := budget_of(4, unit))
    assert share_liked(model, two_tastes(40, 30, seed=1)[0]) > 0.95
    assert budget.left < 1e-9
    assert 2 < audit(unit, FEATURES[features]) <= budget.spent() <= 4
    assert not model.notices


def test_less_noise_gives_more_items_more_rank_and_better_lists_for_rare_items():
    rows, rare = long_tail(), matrix(np.eye(900)[60:])
    models = [train(rows, budget=budget_of(epsilon)) for epsilon in (0.3, 2, 10)]
    kept, ranks = ([model.chosen[key] for model in models] for key in ("kept_items", "rank"))
    assert kept[0] < kept[1] <= kept[2] == 900
    assert ranks[0] < ranks[2]
    shares = [share_liked(model, rare, 6) for model in models]
    assert shares[0] < 0.5 < shares[1] <= shares[2] > 0.95


def test_longer_histories_keep_fewer_items_of_the_same_counts():
    counts, traits = 2e3 / np.arange(1, 2_001) ** 0.7, np.zeros((2_000, 0), np.float32)
    short, long = (
        sweeps.Sweeps(counts, traits, budget_of(1), 0.8, 6, counts.sum() / root, 2_000, 128).n_kept
        for root in (2, 8)
    )
    assert short > 2 * long


def test_a_forecast_keeps_the_items_that_as_many_real_users_would():
    rows = long_tail(300)
    ten_times = Budget(2, 1e-5, "user", np.random.default_rng(1), more_users=10)
    forecast, real = (
        train(rows, budget=ten_times),
        train(vstack([rows] * 10), budget=budget_of(2)),
    )
    assert 100 < real.chosen["kept_items"] < 900
    assert forecast.chosen["kept_items"] == pytest.approx(real.chosen["kept_items"], rel=0.2)


def test_rarity_lifts_rare_items_for_their_users_only_and_goes_with_the_noise():
    rows, profiles = long_tail(), Histories(matrix(np.eye(900)[[0, 66]]))
    faint = Budget(10, 1e-5, "user", np.random.default_rng(1), more_users=100)
    noisy, clear = (train(rows, budget=one).ranker for one in (budget_of(6), faint))
    lifts = noisy.weights["rarity"] * noisy.signals(profiles)["rarity"]
    of_frequent, of_rare = lifts[:, :60].mean(axis=1), lifts[:, 60:].mean(axis=1)
    assert of_rare[1] > 0.2
    assert of_rare[1] > 2 * max(of_rare[0], of_frequent[1])
    assert clear.signals(profiles)["rarity"].max() < 1e-4


def test_the_blend_does_not_trust_places_that_only_remember_their_rows():
    rows, features = random_rows(400, 200, 0.05), matrix(np.zeros((200, 0)))
    faint = Budget(10, 1e-5, "user", np.random.default_rng(0), more_users=100)
    assert abs(train(rows, features, faint).chosen["together_weight"]) < 0.5


def test_a_telling_column_of_features_weighs_more_than_a_useless_one():
    random = np.random.default_rng(0)
    brands, colours = np.arange(1_000) % 100, random.integers(100, size=1_000)
    features = hstack([matrix(np.eye(100)[one]) for one in (brands, colours)], "csr") / 2**0.5
    rows = matrix((np.arange(500)[:, None] % 100 == brands) & (random.random((500, 1_000)) < 0.4))
    columns = [FeatureColumn("brand", "category", 0, 100), FeatureColumn("colour", "", 100, 200)]
    chosen = train(rows, features, budget_of(10), feature_columns=columns).chosen
    assert chosen["weight_of_brand"] > 2 * chosen["weight_of_colour"]


@UNITS
def test_features_rank_an_item_that_nobody_has(unit):
    rows = matrix(ROWS.toarray() * (np.arange(30) < 28))
    scores = score_everyone(
        train(rows, FEATURES["telling"], budget_of(4, unit)).for_profiles(rows), rows
    )
    assert (scores[::2, 28] > scores[::2, 29]).all()
    assert (scores[1::2, 29] > scores[1::2, 28]).all()


def test_items_that_are_added_later_are_ranked_and_compared_by_their_features():
    old = train(ROWS, FEATURES["telling"], budget_of(4)).ranker
    new = old.with_items(32, vstack([FEATURES["telling"], matrix(np.eye(2))], "csr"))
    scores = new.scores(Histories(hstack([ROWS, matrix(np.zeros((600, 2)))], "csr")))
    np.testing.assert_allclose(scores[:, :30], old.scores(Histories(ROWS)), atol=1e-4)
    assert (scores[::2, 30] > scores[::2, 31]).all()
    assert (scores[1::2, 31] > scores[1::2, 30]).all()
    [of_new_item] = new.scores(Histories(matrix(np.eye(32)[[31]])))
    assert of_new_item[1::2].min() > of_new_item[::2].max()
    for item in (0, 30):
        assert new.similarities(item)[::2].min() > new.similarities(item)[1::2].max()


def test_without_features_similar_items_are_those_of_one_taste():
    alike = train(ROWS, budget=budget_of(10)).ranker.similarities(0)
    assert (np.argsort(-alike)[:6] % 2 == 0).all()


@UNITS
def test_a_tiny_budget_without_features_gives_a_popularity_list_and_a_notice(unit):
    model = train(ROWS, budget=(budget := budget_of(0.001, unit)))
    [notice] = model.notices
    assert "noisy popularity" in notice
    by_counts = score_everyone(model.for_profiles(ROWS), ROWS)[:, np.argsort(model.item_counts)]
    assert (np.diff(by_counts) >= 0).all()
    assert audit(unit, FEATURES["none"], epsilon=0.001) <= budget.spent()
    assert budget.left < 1e-9


@pytest.mark.parametrize("features", FEATURES)
def test_an_empty_profile_gets_the_list_by_released_counts(features):
    model, empty = train(ROWS, FEATURES[features], budget_of(4)), matrix(np.zeros((1, 30)))
    [scores] = score_everyone(model.for_profiles(empty), empty)
    assert np.argsort(scores).tolist() == np.argsort(model.item_counts).tolist()


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("max_items", [1, 12])
def test_max_items_bounds_the_releases(features, max_items):
    model = train(ROWS, FEATURES[features], budget_of(4), max_items=max_items)
    assert model.chosen["kept_items"] <= max_items >= model.ranker.places.any(axis=1).sum()
    assert np.isfinite(score_everyone(model.for_profiles(ROWS), ROWS)).all()


@pytest.mark.filterwarnings("error")
@CLOCKS
@pytest.mark.parametrize("features", ["telling", "none"])
@pytest.mark.parametrize(
    "dense", [[[1]], [[1, 1]], [[1], [0]], np.zeros((3, 4)), np.ones((3, 4)), np.eye(12)]
)
def test_degenerate_rows_give_finite_scores(clock, features, dense):
    users, items = np.nonzero(dense)
    histories = timed(users, items, items + 1, np.shape(dense), clock, repeats=bool(clock))
    features = FEATURES[features][: histories.shape[1]]
    for budget in (None, budget_of(0.01), budget_of(1e6), budget_of(1, "interaction")):
        assert np.isfinite(train(histories, features, budget).ranker.scores(histories)).all()


def visits(days, clock="days", n_users=3_000):
    """Five items at a time are in fashion, for a twentieth of the `days`. Last come 0 to 4."""
    random = np.random.default_rng(0)
    users, ages = np.repeat(np.arange(n_users), 6), random.random(6 * n_users)
    in_fashion = (ages * 20).astype(int) * 5 + random.integers(5, size=len(ages))
    items = np.where(random.random(len(ages)) < 0.7, in_fashion, 190 + users % 10)
    return timed(users, items, ages * days, (n_users, 200), clock)


@pytest.mark.parametrize("epsilon", [None, 4])
@pytest.mark.parametrize(("days", "since_the_end"), [(2, 0), (700, 0), (100, 5_000)])
def test_with_days_it_lists_the_latest_fashion_on_any_scale_of_time(days, since_the_end, epsilon):
    histories = visits(days)
    histories = replace(histories, event_ages=histories.event_ages + since_the_end)
    model = train(histories, budget=epsilon and budget_of(epsilon))
    assert 0.03 < model.chosen["period_days"] / days < 0.15
    assert np.mean(best_new(model, histories[:200]) < 5) > 0.8
    assert model.ranker.scores(timed([], [], [], (1, 200), "order")).argmax() < 5


@pytest.mark.parametrize("buys_again", [True, False])
def test_with_repeats_it_lists_own_items_only_if_users_have_them_again(buys_again):
    random = np.random.default_rng(0)
    users, ages = np.repeat(np.arange(2_000), 12), 100 * random.random(24_000)
    turns = random.integers(3, size=len(users)) if buys_again else np.arange(len(users)) % 12
    items = random.random((2_000, 60)).argsort(axis=1)[users, turns]
    histories = timed(users, items, ages, (2_000, 60), "days", repeats=True)
    best = train(histories, budget=budget_of(4)).ranker.scores(histories).argmax(axis=1)
    assert abs(histories.rows[np.arange(2_000), best].mean() - buys_again) < 0.1


@pytest.mark.parametrize("epsilon", [None, 10])
def test_with_an_order_the_latest_rows_decide(epsilon):
    random = np.random.default_rng(0)
    users, steps = np.repeat(np.arange(2_000), 8), np.tile(np.arange(8), 2_000)
    # Each user walks along a ring of items.
    items = (random.integers(60, size=2_000)[users] + steps) % 60
    model = train(
        timed(users, items, -steps, (2_000, 60), "order"), budget=epsilon and budget_of(epsilon)
    )
    either_way = timed([0, 0, 1, 1], [10, 40, 10, 40], [1, 2, 2, 1], (2, 60), "order")
    assert np.abs(best_new(model, either_way) - [10, 40]).max() <= 3


def test_a_model_that_was_trained_without_time_ignores_ages():
    ranker, (users, items) = train(ROWS, FEATURES["useless"], budget_of(4)).ranker, ROWS.nonzero()
    ordered = timed(users, items, items, ROWS.shape, "order")
    assert (ranker.scores(ordered) == ranker.scores(Histories(ROWS))).all()


@pytest.mark.parametrize("clock", ["order", "days"])
@pytest.mark.parametrize(
    ("unit", "kind"),
    [
        ("user", Budget),
        ("interaction", Budget),
        ("user", lambda *given: SkellamBudget(*given, users=300)),
    ],
)
def test_with_time_it_passes_the_replay_check(clock, unit, kind):
    real = replace(visits(100, clock, n_users=300), repeats=True)
    features = matrix(np.eye(7)[np.arange(200) % 7])

    def trained(rows, valid, budget):
        return train(histories_of(rows, real), features, budget)

    assert 1 < replay_check(trained, real.rows, real.rows, 8, 1e-5, unit, 0, kind) <= 8


def random_ranker(n_items, rank, random):
    features = matrix(random.normal(size=(n_items, 40)) * (random.random((n_items, 40)) < 0.1))
    sizes, places = (
        random.random((n_items, 3), np.float32) + 0.1,
        random.normal(size=(n_items, rank)),
    )
    weights = {name: random.normal() for name in blend.SPREADS if name != "neighbours"}
    columns = np.array([0, 10]), np.float32([1, 2])
    return HybridRanker(
        sizes[:, 0], sizes[:, 1:], np.float32(places), features, weights, *columns, fading=0.5
    )


def blend_parts(ranker, histories, hidden, random):
    lists = blend.Shortlists.of(ranker, histories, hidden, [0], random)
    return lists.parts(np.array([*ranker.weights.values(), 0.3, -0.2]))


def test_a_users_scores_and_part_of_the_blend_do_not_depend_on_their_place_among_the_users():
    random = np.random.default_rng(0)
    ranker, (users, items) = random_ranker(301, 50, random), random_rows(70, 301, 0.1).nonzero()
    everyone = timed(users, items, random.random(len(users)), (70, 301), "days", repeats=True)

    class SameDraws:
        def integers(self, high, size):
            return np.zeros(size, int)

    def parts(histories):
        return blend_parts(ranker, histories, histories.event_ages < 0.3, SameDraws())

    alone = [everyone[[user]] for user in range(70)]
    assert (np.vstack([*map(ranker.scores, alone)]) == ranker.scores(everyone)).all()
    assert len(parts(everyone)) > 50
    assert (np.vstack([*map(parts, alone)]) == parts(everyone)).all()


def test_a_users_part_of_the_blend_points_up_their_likelihood():
    random = np.random.default_rng(0)
    ranker = replace(random_ranker(100, 5, random), column_weights=np.float32([0.7, 2]))
    histories = timed([0] * 9, range(9), range(1, 10), (1, 100), "days", repeats=True)
    hidden, values = histories.event_ages == 1, [*ranker.weights.values(), *np.log([0.7, 2])]

    def likelihood(values):
        weights = dict(zip(ranker.weights, values, strict=False))
        moved = replace(ranker, weights=weights, column_weights=np.exp(values[-2:]))
        return log_softmax(moved.scores(histories.where(~hidden))[0].astype(float))[0]

    lists = blend.Shortlists.of(ranker, histories, hidden, [], random)
    found = lists.parts(np.array(values))[0, : len(values)] / lists.spreads
    steps = 0.01 * np.eye(len(values))
    slopes = np.array([likelihood(values + step) - likelihood(values - step) for step in steps])
    np.testing.assert_allclose(*(one / np.linalg.norm(one) for one in (found, slopes)), atol=1e-3)


def sums(events, clock, unit, seed):
    """Each kind of release, over its stated sensitivity. Only the `events` are private."""
    random, budget = np.random.default_rng(seed), budget_of(1, unit)
    histories = timed(*np.reshape(events, (-1, 3)).T, (3, 10), clock, repeats=seed % 2 == 0)
    places = random.normal(size=(9, seed % 3 + 1))
    places /= np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1)
    found, period = [], periods.Period(1, 2.5, 3) if clock == "days" else None
    if period:
        hidden = withheld = histories.event_ages < period.cut
        found += [
            periods.latest_ages(histories, np.arange(2, 8)),
            periods.span_counts(histories, period, budget),
        ]
    else:
        hidden, withheld = route.hidden_events(histories, 1, 0.7, budget, random)
    found.append(blend_parts(random_ranker(10, 2, random), histories, hidden, random).sum(axis=0))
    found, items = [one / counts.PER_USER[unit] for one in found], random.permutation(10)[:9]
    for rows in (histories.where(~withheld), histories):
        weights = route.row_weights(rows, period, budget)
        contexts = sweeps.context_sums(rows, weights, items, 9 - seed % 4, budget)(places)
        found += [counts.item_counts(rows, weights, budget), contexts / sweeps.SENSITIVITY[unit]]
    return found


@CLOCKS
@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    events=st.lists(
        st.tuples(st.integers(0, 1), st.integers(0, 9), st.integers(1, 9)), min_size=4, max_size=40
    ),
    seed=st.integers(0, 999),
)
def test_no_neighbour_moves_a_release_past_its_sensitivity(clock, events, seed):
    def moved(others, unit):
        both = (sums(one, clock, unit, seed) for one in (events, others))
        return max(np.linalg.norm(first - second) for first, second in zip(*both, strict=True))

    user, item, _ = events[0]
    absent = [event for event in events if event[0] != user]
    assert moved(absent, "user") <= 1 + 1e-6
    assert (
        moved([event for event in events if event[:2] != (user, item)], "interaction") <= 1 + 1e-6
    )
    n_rows = len({event[1] for event in events if event[0] == user})
    assert moved(absent, "interaction") <= math.sqrt(n_rows) + 1e-6


def test_a_context_is_the_other_rows_places_with_near_rows_counting_more():
    histories = timed([0] * 4, [0, 1, 2, 3], [9, 1, 5, 5], (1, 4), "days")
    found = sweeps.context_sums(histories, np.ones(4), np.arange(4), 4, budget_of(1))(np.eye(4))
    # Items 2 and 3 are of one moment, between the other two.
    moments = np.array([2, 0, 1, 1])
    closeness = np.exp(-np.abs(np.subtract.outer(moments, moments)) / sweeps.NEAR_ROWS)
    contexts = (1 + sweeps.NEARNESS * 2 * closeness) * (1 - np.eye(4))
    np.testing.assert_allclose(
        found, contexts / np.linalg.norm(contexts, axis=1)[:, None] / 2, 1e-5
    )


def test_a_user_with_only_old_rows_is_not_scaled_up():
    histories = timed([0, 1, 1], [0, 1, 2], [100, 1, 1], (2, 3), "days")
    weights = route.row_weights(histories, periods.Period(1, 2, 1), budget_of(1))
    found = counts.item_counts(histories, weights, budget_of(1))
    np.testing.assert_allclose(found, [100**-periods.ROW_FADING, 0.5**0.5, 0.5**0.5])


@pytest.mark.parametrize("n", [2, 5, 40])
def test_one_row_moves_the_context_sums_by_nearly_their_sensitivity_and_no_more(n):
    before, after = (
        sweeps.context_sums(
            Histories(matrix([[has] + [1] * n])),
            np.ones(n + has),
            np.arange(n + 1),
            n + 1,
            budget_of(1, "interaction"),
        )
        for has in (0, 1)
    )
    # The new item pulls against all others, or at a right angle.
    cases = [
        np.array([new] + [[length, 0]] * n)
        for length in np.linspace(0, 1, 101)
        for new in ([-1, 0], [0, 1])
    ]
    worst = max(np.linalg.norm(after(places) - before(places)) for places in cases)
    assert 1.2 < worst <= sweeps.SENSITIVITY["interaction"]


def test_a_users_hidden_rows_do_not_follow_from_other_users():
    rows = random_rows(200, 200, 0.1)
    fewer = matrix(rows.toarray() * (np.arange(200) > 0)[:, None])
    (hidden, withheld), others = (
        route.hidden_events(Histories(one), 1, 0.5, budget_of(1), np.random.default_rng(0))
        for one in (rows, fewer)
    )
    assert np.array_equal(np.array([hidden, withheld])[:, rows.indptr[1] :], others)
    assert [hidden.mean(), withheld.mean()] == pytest.approx([0.25, 0.125], abs=0.03)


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
    likely = likely_means(noisy, np.full(400, 0.01), traits)
    np.testing.assert_allclose(likely[:, 0], true[:, 0], atol=0.05)
    np.testing.assert_allclose(likely[kept, 1], noisy[:, 1], rtol=0.2, atol=0.02)
    assert np.abs(likely[400:, 1]).max() < 0.1


def test_likely_parts_follow_the_traits_under_the_noise_and_a_clear_count_above_it():
    random = np.random.default_rng(0)
    totals, in_season = random.uniform(5, 15, 2_000), np.arange(2_000) % 2
    true = totals * np.where(in_season, 0.3, 0.1)
    true[0] = 100
    traits = (in_season[:, None] - 0.5).astype(np.float32)
    likely = likely_parts(true + random.normal(0, 5, 2_000), 5, totals, traits)
    assert likely[0] == pytest.approx(100, abs=15)
    assert np.std(likely - true) < 0.35 * 5
    assert np.median(likely[1::2]) > 2 * np.median(likely[::2]) > 0
