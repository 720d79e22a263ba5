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

from noisyrec.analysis.metrics.accuracy import ACCURACY, HeldOut
from noisyrec.analysis.metrics.decoys import SampledDecoys
from noisyrec.analysis.metrics.exposure import coverage, gini, spread
from noisyrec.analysis.metrics.per_user import Outcome, jaccard_distance, measure_fold, pool_folds
from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.analysis.statistics.significance import tests_of as significance_of
from noisyrec.analysis.statistics.summary import by_seed, cell_figures
from noisyrec.data.items.item_classes import item_classes
from noisyrec.data.matrix import pairs
from noisyrec.errors import UserError
from noisyrec.models import ranking
from noisyrec.models.recbole import setup


class Fixed:
    thread_safe = True

    def __init__(self, scores):
        self.table = np.asarray(scores, np.float32)

    def scores(self, users):
        return self.table[users].copy()


def items(*letters):
    return matrix([[item in chosen for item in "abcde"] for chosen in letters])


def outcome(lists, ranks, users=(0, 0, 1, 1, 2, 2, 3, 3, 4, 4)):
    held_out = HeldOut.of(np.array(users), np.array(ranks, float), 5)
    return Outcome(lists, held_out, held_out, HeldOut.of(np.empty(0, int), np.empty(0), 5))


# phi is .8, .6, .4, .4 and .2, so `a` is the one popular item. The users' shares of it are
# 1, 1/2, 1/3, 1/4 and 0, and their Gammas .8, .7, .6, .5 and .4.
POPULARITY = Popularity.of(items("a", "ab", "abc", "abde", "cd"))
# Every user has two test items. Recalls at 2 are .5, 0, 1, .5 and .5; ARPs .5, .3, .7, .4 and .5.
BASE = outcome(items("bc", "de", "ab", "cd", "bd"), [1, 3, 4, 3, 1, 2, 2, 5, 1, 4])
# Recalls are 1, .5, 1, 0 and 0; ARPs .7, .4, .7, .7 and .6. The third list stays as it was.
PRIVATE = outcome(items("ab", "cd", "ab", "ab", "ad"), [1, 2, 1, 3, 1, 2, 3, 5, 3, 4])


def summarise(*arguments, **named):
    figures = cell_figures(*arguments, **named)
    return figures.summary(), figures.per_seed()


def summarise_seeds(*seeds):
    """Each seed is a run and its baseline."""
    runs = {
        seed: pool_folds([measure_fold(run, baseline, POPULARITY, 2)], POPULARITY)
        for seed, (run, baseline) in enumerate(seeds)
    }
    spreads = [spread([run.lists], np.arange(5))[1] for run, _ in seeds]
    return summarise(runs, spreads, runs[0][[]], min_group_size=0)


def summary_of(run, baseline):
    return summarise_seeds((run, baseline))[0].set_index(["group", "metric"])["value"]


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
        ("all", "delta_mean_recall_pct"): 0,
        ("U_high", "delta_mean_recall_pct"): 100,
        ("all", "delta_arp_pct"): (40 + 100 / 3 + 75 + 20) / 4,
        ("all", "poplift"): poplift,
        ("all", "delta_poplift_pct"): 100 * (poplift + 0.2) / -0.2,
        ("U_low", "poplift"): 0.5,
        ("U_high", "poplift"): -0.125,
        ("U_low", "delta_poplift_pct"): 100,
        ("all", "gap"): 0.625,
    }
    assert summary_of(PRIVATE, BASE)[list(expected)].to_dict() == pytest.approx(expected)


def test_the_mean_measures_count_the_users_whose_list_stayed():
    # The niche user's list stays, with a PopLift of .25. The mainstream user's goes from -.375.
    private = outcome(items("ab", "cd", "ab", "ab", "bd"), [1, 2] * 5)
    summary = summary_of(private, BASE)
    expected = {
        ("all", "mean_poplift"): 3.0 / 3 - 1,
        ("all", "delta_mean_poplift"): (3.0 - 2.4) / 3,
        ("U_low", "mean_poplift"): 0.25,
        ("U_high", "delta_mean_poplift"): 0.25,
        ("all", "mean_gap"): 0.375,
        ("all", "delta_mean_gap"): 0.375 - 0.625,
    }
    assert summary[list(expected)].to_dict() == pytest.approx(expected)
    assert np.isnan(summary["all", "gap"])
    without_dp = summary_of(BASE, None)["all"]
    assert without_dp[["mean_poplift", "mean_gap"]].tolist() == pytest.approx([-0.2, 0.625])


def test_any_text_is_an_attribute_or_a_value():
    users = pool_folds([measure_fold(BASE, None, POPULARITY, 2)], POPULARITY)
    # Both attributes have a group that is labelled `income>=50k=no`.
    values = {"income>=50k": ["no", "no", "a:gap", "a:gap", "NA"], "income>": ["50k=no"] * 5}
    groups = pd.DataFrame(values, dtype="category")
    summary, per_seed = summarise({0: users}, [spread([BASE.lists], np.arange(5))[1]], groups, 0)
    for table in (summary, per_seed):
        rows = table.query("metric == 'recall'").dropna(subset="attribute")
        rows = rows.fillna({"member": "", "across": ""})
        assert rows.set_index(["attribute", "member", "across"])["value"].to_dict() == {
            ("income>=50k", "no", ""): 0.25,
            ("income>=50k", "a:gap", ""): 0.75,
            ("income>=50k", "NA", ""): 0.5,
            ("income>=50k", "", "bucketed"): 0.5,
            ("income>=50k", "", "gap"): 0.5,
            ("income>", "50k=no", ""): 0.5,
            ("income>", "", "bucketed"): 0.5,
        }


def test_a_users_own_metric_gets_the_groups_intervals_and_tests_of_ours():
    users = pool_folds([measure_fold(PRIVATE, BASE, POPULARITY, 2)], POPULARITY)
    users = users.assign(**{"mine:f": users["recall"], "base_mine:f": users["base_recall"]})
    groups = pd.DataFrame({"plan": pd.Categorical([*"aabb", "NA"])})
    spreads = [spread([BASE.lists], np.arange(5))[1]]
    summary, _ = summarise({0: users}, spreads, groups, 0, extra_metrics=["mine:f"])
    figures = summary.set_index(["metric", "group"])[["value", "ci_low", "ci_high"]].sort_index()
    # Only ours are cut to their range.
    pd.testing.assert_frame_equal(figures.loc["mine:f"].clip(0, 1), figures.loc["recall"])
    assert figures.loc[("delta_mean_mine:f", "plan=a"), "value"] == 0.5
    tests = significance_of(by_seed([users]), groups, ["mine:f"]).set_index("metric")
    own, ours = (tests.loc[name].reset_index(drop=True) for name in ("mine:f", "recall"))
    pd.testing.assert_frame_equal(own, ours)
    assert "base_mine:f" not in {*tests.index, *summary["metric"]}


def test_a_figure_over_no_impacted_users_is_missing_not_zero():
    summary = summary_of(BASE, BASE)["all"]
    assert summary["impacted_pct"] == 0
    assert summary[["jaccard", "delta_recall_pct", "poplift", "gap"]].isna().all()


def test_the_gap_is_taken_after_averaging_the_seeds():
    # U_low minus U_high is .25 + .375 in the first seed, and -.25 + .125 in the second.
    other = outcome(items("ab", "de", "ab", "cd", "de"), [1, 2] * 5)
    summary, per_seed = summarise_seeds((BASE, None), (other, None))
    assert per_seed.query("metric == 'gap'")["value"].tolist() == pytest.approx([0.625, 0.125])
    assert summary.query("metric == 'gap'")["value"].item() == pytest.approx(0.25)


def test_the_floor_compares_two_runs_without_dp():
    users = pool_folds([measure_fold(BASE, None, POPULARITY, 2)], POPULARITY)
    users["floor_jaccard"] = jaccard_distance(BASE.lists, PRIVATE.lists)
    summary, _ = summarise({0: users}, [spread([BASE.lists], np.arange(5))[1]], users[[]], 0)
    summary = summary.query("group == 'all'").set_index("metric")["value"]
    assert summary[["floor_impacted_pct", "floor_jaccard"]].tolist() == pytest.approx([80, 0.75])


def test_folds_are_pooled_per_user_and_1r_per_pair():
    lists = items("ab", "cd", "", "", "")
    first = outcome(lists, [1, 4, 2], users=[0, 0, 1])
    second = outcome(lists, [5, np.inf], users=[0, 2])
    measured = [measure_fold(fold, None, POPULARITY, 2) for fold in (first, second)]
    users = pool_folds(measured, POPULARITY)
    assert users["mrr"].tolist() == pytest.approx([(1 + 1 / 5) / 2, 1 / 2, 0])
    summary, _ = summarise({0: users}, [spread([lists], np.arange(3))[1]], users[[]], 0)
    values = summary.query("group == 'all'").set_index("metric")["value"]
    assert values["mrr"] == pytest.approx(1.1 / 3)  # The user with nothing scorable counts as 0.
    assert values["mrr_1r"] == pytest.approx((1 + 1 / 4 + 1 / 2 + 1 / 5 + 0) / 5)
    assert values["poplift"] == pytest.approx((0.7 + 0.4) / (0.8 + 0.7) - 1)  # Of those with lists.


def test_the_providers_side_by_hand():
    assert item_classes(np.array([10, 20, 40, 10, 20])).tolist() == [2, 1, 0, 2, 1]
    assert (gini(np.array([3, 3, 3])), gini(np.array([0, 9, 0, 0]))) == (0, 0.75)
    assert coverage(np.array([0, 9, 0, 1])) == 0.5
    # a is the head, b to d are mid, and e is the tail. PRIVATE shows them 4, 3, 1, 2 and 0 times.
    summary = summary_of(PRIVATE, BASE)["all"]
    names = ["coverage", "gini", "exposure_head", "exposure_mid", "exposure_tail"]
    assert summary[names].tolist() == pytest.approx([0.8, 0.4, 0.4, 0.6, 0])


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
        everyone = np.arange(len(masked))
        found = ranking.rank(Fixed(scores), everyone, matrix(masked), held_out, depth, threads)
    ranks = {}
    for user, row in enumerate(scores):
        order = np.argsort(ranking.tie_order(user, np.arange(len(row)), len(row)))
        scored = [item for item in order if not masked[user, item] and row[item] > -np.inf]
        candidates = sorted(scored, key=lambda item: -row[item])
        ranks |= {(user, item): rank for rank, item in enumerate(candidates, 1)}
    listed = [(*pair, rank, scores[pair]) for pair, rank in ranks.items() if rank <= depth]
    assert list(zip(found.users, found.items, found.ranks, found.scores, strict=True)) == listed
    expected = [ranks.get(pair, np.inf) for pair in zip(*pairs(held_out), strict=True)]
    assert found.held_out_ranks.tolist() == expected


def test_nan_scores_are_refused():
    with pytest.raises(UserError, match="NaN scores"):
        ranking.rank(Fixed([[1, np.nan]]), np.arange(1), matrix([[0, 0]]), matrix([[1, 0]]), 10)


@pytest.mark.parametrize("item", [0, 31, 49])
def test_a_model_that_scores_everything_alike_gets_chance(item):
    """Even where all users hold out the same item, wherever that stands in the index."""
    nothing, held_out = np.zeros((2, 2000, 50))
    held_out[:, item] = 1
    decoys = SampledDecoys(matrix(held_out), 9, seed=0)
    arguments = (np.arange(2000), matrix(nothing), matrix(held_out), 10, 1, decoys)
    found = ranking.rank(Fixed(nothing), *arguments)
    assert np.mean(1 / found.held_out_ranks) == pytest.approx(np.mean(1 / np.r_[1:51]), abs=0.003)
    assert np.mean(1 / found.ranks_1r) == pytest.approx(np.mean(1 / np.r_[1:11]), abs=0.012)


def test_decoys_are_unrated_items_and_other_held_out_items_are_not_among_them():
    rated, held_out = matrix([[1, 1, 1, 0, 0, 0]]), matrix([[0, 1, 1, 0, 0, 0]])
    scores, masked = Fixed([[9, 8, 5, 6, 4, 7]]), matrix([[1, 0, 0, 0, 0, 0]])
    found = ranking.rank(scores, np.arange(1), masked, held_out, 3, 1, SampledDecoys(rated, 99, 0))
    assert (found.held_out_ranks.tolist(), found.ranks_1r.tolist()) == ([1, 4], [1, 3])
    drawn = SampledDecoys(rated, 2, 0)(0, 300)
    assert (drawn[:, 0] != drawn[:, 1]).all()
    np.testing.assert_allclose(np.bincount(drawn.ravel()), [0, 0, 0, 200, 200, 200], atol=25)
