"""Intervals of differences, outlying runs, and the popularity floor."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import matrix
from scipy import stats

from noisyrec.analysis.metrics.popularity import popularity_recall
from noisyrec.analysis.results.keys import ALL, CELL, Group
from noisyrec.analysis.statistics.differences import Extremes, Interval, Population
from noisyrec.report.questions.provenance import outlying_runs


def population(n_users, n_groups=1):
    codes = np.random.default_rng(0).permutation(n_users) % n_groups
    return Population({Group(str(code)): codes == code for code in range(n_groups)}), codes


def test_two_settings_differ_as_in_the_paired_t_test_though_their_intervals_overlap():
    random, (users, _) = np.random.default_rng(0), population(50)
    before = random.random((1, 50))
    after = before + random.normal(0.02, 0.02, 50)
    [first], [second] = (users.mean(values).values() for values in (before, after))
    assert first.interval.high > second.interval.low
    expected = stats.ttest_rel(after[0], before[0]).confidence_interval()
    assert (second - first).interval[1:] == pytest.approx(expected)
    assert (second - first).interval.excludes_zero


@pytest.mark.parametrize(("n_groups", "n_seeds"), [(2, 1), (2, 2), (7, 1), (7, 3), (20, 1)])
def test_equal_groups_seldom_differ_and_a_planted_one_does(n_groups, n_seeds):
    random, (users, codes) = np.random.default_rng(1), population(1000, n_groups)

    def extremes(effect):
        values = random.normal(size=1000) + random.normal(0, 0.3, (n_seeds, 1000))
        return Extremes.of(users.mean(values - effect * (codes == 1)))

    assert sum(extremes(0).beyond_chance for _ in range(300)) <= 0.08 * 300
    planted = extremes(1.5)
    assert (planted.lowest, planted.beyond_chance) == (Group("1"), True)


def test_the_difference_of_two_intervals_is_newcombes_worked_example():
    # 56/70 against 48/80, with Wilson's intervals: .0524 to .3339.
    first, second = (
        Interval(hits / n, *stats.binomtest(hits, n).proportion_ci(method="wilson"))
        for hits, n in ((56, 70), (48, 80))
    )
    assert first.minus(second) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ([1.10, 1.22, 1.09, 1.11, 1.44], [1, 4]),
        ([1.10, 1.11, 1.44], [2]),
        ([1.0, 1.2, 1.4, 1.6, 1.8], []),
        ([1.0, 1.0, 1.01], []),
        ([1.10, 1.44], [0, 1]),
        ([1.10, 1.12], []),
        ([1.10], []),
    ],
)
def test_a_run_far_from_its_other_seeds_is_named(values, named):
    cell = dict.fromkeys(CELL, "none") | {"group": ALL, "metric": "arp"}
    runs = pd.DataFrame(cell | {"seed": range(len(values)), "value": values})
    assert outlying_runs(runs)["seed"].tolist() == named


@given(arrays(int, (6, 9), elements=st.integers(0, 3)).filter(lambda a: (a == 3).any()))
def test_the_popularity_floor_equals_a_plain_sort(parts):
    train, seen, test = parts == 1, (parts == 1) | (parts == 2), parts == 3
    order = sorted(range(9), key=lambda item: -train[:, item].sum())
    recalls = [
        test[user, [item for item in order if not seen[user, item]][:3]].sum() / test[user].sum()
        for user in np.flatnonzero(test.any(axis=1))
    ]
    found = popularity_recall(matrix(train), matrix(seen), matrix(test), 3)
    assert found == pytest.approx(np.mean(recalls))
