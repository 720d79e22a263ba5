"""Intervals, groups' figures and tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from noisyrec.analysis.metrics.per_user import RANGES
from noisyrec.analysis.statistics import significance
from noisyrec.analysis.statistics.jackknife import MAX_BLOCKS, GroupSums, Samples
from noisyrec.analysis.statistics.summary import cell_figures


def summary_of(recalls, genders=None, min_group_size=0):
    """Seeds x users. Every other metric of a user is a constant."""
    n_users = recalls.shape[1]
    constant = dict.fromkeys(
        [*RANGES.keys() - {"floor_jaccard"}, "profile_popularity", "held_out"], 0.5
    )
    runs = {
        seed: pd.DataFrame(constant | {"recall": row, "popularity_group": "U_low"})
        for seed, row in enumerate(recalls)
    }
    groups = pd.DataFrame(index=range(n_users))
    if genders:
        groups["gender"] = pd.Categorical(genders, ["F", "M", "X", "NA"])
    spread = pd.DataFrame({"gini": np.zeros(1 + min(n_users, MAX_BLOCKS))})
    summary = cell_figures(runs, [spread] * len(runs), groups, min_group_size).summary()
    return summary.query("metric == 'recall'").set_index("group")


def test_with_one_seed_the_interval_of_a_mean_is_students():
    recalls = np.random.default_rng(0).uniform(0.2, 0.8, (1, 30))
    expected = stats.ttest_1samp(recalls[0], 0).confidence_interval()
    assert summary_of(recalls).loc["all", ["ci_low", "ci_high"]].tolist() == pytest.approx(expected)


def test_with_equal_users_it_is_students_over_the_seeds():
    seeds = [0.4, 0.42, 0.47]
    expected = stats.ttest_1samp(seeds, 0).confidence_interval()
    found = summary_of(np.repeat(seeds, 20).reshape(3, 20))
    assert found.loc["all", ["ci_low", "ci_high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("recall", [0.0, 1.0])
def test_a_group_with_no_hit_or_only_hits_has_no_interval(recall):
    found = summary_of(np.array([[recall] * 3 + [0.1, 0.2, 0.6]] * 2), [*"FFFMMM"])
    assert found.loc["gender=F", "value"] == recall
    assert found.loc["gender=F", ["ci_low", "ci_high"]].isna().all()
    assert found.loc[["all", "gender=M"], ["ci_low", "ci_high"]].notna().all(axis=None)


@pytest.mark.parametrize("n_seeds", [2, 3, 5])
@pytest.mark.parametrize("seed_effect", [0, 0.01, 0.05])
def test_intervals_cover_the_population_mean(n_seeds, seed_effect):
    """User effects are skewed, and the second group has only a tenth of the users."""
    random, trials, n_users = np.random.default_rng(n_seeds), 1000, 500
    sums, layout = (
        GroupSums(np.array([np.ones(n_users, bool), random.random(n_users) < 0.1])),
        Samples(n_seeds),
    )
    users = 0.3 * random.beta(2, 4, (trials, n_users))
    seeds = random.normal(0, seed_effect, (n_seeds, trials, 1))
    values = users + seeds + random.normal(0, 0.05, (n_seeds, trials, n_users))
    samples = layout.over_seeds(np.stack([sums.mean(one) for one in values]))
    covered = abs(samples[..., 0] - 0.1) <= layout.margin(samples, sums.filled_blocks)
    assert covered.mean(axis=0).min() >= 0.92


def test_buckets_and_gaps_by_hand():
    recalls = np.array([[0.1, 0.3, 0.5, 0.5, 0.8, 1.0, 0.0]])
    found = summary_of(recalls, ["F", "F", "M", "M", "M", "X", "NA"], min_group_size=2)
    expected = {"all": 3.2 / 7, "gender=F": 0.2, "gender=M": 0.6, "gender=X": 1, "gender=NA": 0}
    expected |= {"gender:bucketed": 0.6, "gender:gap": 0.4}
    assert found["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert found["users"][list(expected)].tolist() == [7, 2, 3, 1, 1, 6, 5]
    assert found["small"][list(expected)].tolist() == [False, False, False, True, True, True, False]
    assert found.loc["gender=X", ["ci_low", "ci_high"]].isna().all()  # One user has no spread.
    assert found.loc["gender:gap", "ci_low"] == 0


def test_kruskal_wallis_by_hand_without_na():
    groups = pd.DataFrame({"gender": pd.Categorical([*"FFFMMM", "NA"])})
    tests = significance.tests_of({"mrr": np.array([[1, 2, 3, 4, 5, 6, 0.0]])}, groups)
    h = 12 / (6 * 7) * (6**2 + 15**2) / 3 - 3 * 7
    [found] = tests.itertuples()
    assert (found.users, found.statistic) == (6, pytest.approx(h))
    assert found.p_value == pytest.approx(stats.chi2.sf(h, 1))


def p_of_recall(changes):
    base = np.full(np.shape(changes), 0.5)
    users = dict.fromkeys(["impacted", "ndcg", "mrr", "arp"], base) | {"recall": base + changes}
    users |= {f"base_{name}": base for name in ("recall", "ndcg", "mrr", "arp")}
    recall, *others = significance.tests_of(users, pd.DataFrame())["p_value"]
    assert len(changes) == 1 or others == [1, 1, 1]
    return recall


def test_wilcoxon_by_hand_on_users_means_over_seeds():
    changes = np.array([[1, 2, 3, 4, 5, 6, 1], [2, 3, 3, 4, 5, 6, -1]]) / -100
    # Six users lose and one is level, so 2 of the 64 sign patterns are as extreme.
    assert p_of_recall(changes) == pytest.approx(2 / 64)
    # The seeds lose 3 and 1, which is t = 2 with one degree of freedom.
    uneven = np.repeat([[-0.03], [-0.01]], 20, axis=1)
    assert p_of_recall(uneven) == pytest.approx(1 - 2 / np.pi * np.arctan(2))
    assert np.isnan(p_of_recall(changes[:1]))


def test_a_setting_seldom_differs_from_itself_on_other_seeds():
    random = np.random.default_rng(0)
    changes = random.normal(0, 0.02, (200, 3, 1)) + random.normal(0, 0.1, (200, 3, 300))
    assert np.mean([p_of_recall(one) < 0.05 for one in changes]) <= 0.07


def test_holm_by_hand():
    adjusted = significance.holm(pd.Series([0.04, 0.01, 0.6, 0.03], list("abcd")))
    assert adjusted.tolist() == pytest.approx([0.09, 0.04, 0.6, 0.09])
