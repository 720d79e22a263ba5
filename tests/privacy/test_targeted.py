"""The mechanism that spares a user's least stereotypical rows."""

import math

import numpy as np
import pytest
from samples import matrix, random_rows

from noisyrec.privacy.mechanisms.targeted import stereotypicality, targeted


def test_stereotypicality_by_hand():
    rows = matrix([[1, 1, 0], [1, 0, 1], [0, 1, 1], [0, 1, 0], [1, 1, 1]])
    groups = np.array(["F", "F", "M", "M", "NA"])
    # F's rows fall on the items as 2/4, 1/4, 1/4, and M's as 0, 2/3, 1/3.
    expected = [1, -5 / 8, 1, -1 / 4, 5 / 8, 1 / 4, 5 / 8, 0, 0, 0]
    np.testing.assert_allclose(stereotypicality(rows, groups), expected)


def test_each_of_several_groups_is_set_against_the_rest():
    rows, groups = random_rows(30, 12, 0.5), np.array(list("abc") * 10)
    expected = []
    for user, item in zip(*rows.nonzero(), strict=True):
        own = groups == groups[user]
        a, b = (rows[who].toarray()[:, item].sum() / rows[who].nnz for who in (own, ~own))
        expected.append((a - b) / max(a, b))
    np.testing.assert_allclose(stereotypicality(rows, groups), expected, atol=1e-6)


def test_the_least_stereotypical_rows_stay_and_the_others_are_kept_at_one_bits_rate():
    # Both groups have items 0 to 6, and each has 18 of its own. 0.28 x 25 is 7.
    dense = np.zeros((2000, 4000))
    dense[:, :7] = dense[:1000, 7:25] = dense[1000:, 25:43] = 1
    dense = np.vstack([dense, np.arange(4000) >= 43])
    groups = np.repeat(["F", "M", "NA"], [1000, 1000, 1])
    output = targeted(matrix(dense), 1, np.random.default_rng(0), groups=groups, beta=0.28)
    kept = output[:1000].toarray().mean(axis=0)
    assert (kept[:7] == 1).all()
    np.testing.assert_allclose(kept[7:25], math.e / (math.e + 1), atol=0.05)
    assert kept[25:].sum() == pytest.approx(18 / (math.e + 1), rel=0.05)


@pytest.mark.parametrize("group", ["F", "NA"])
def test_without_a_second_group_the_spared_rows_are_a_random_share(group):
    rows, groups = matrix(np.ones((3000, 10))), np.full(3000, group)
    output = targeted(rows, 0, np.random.default_rng(0), groups=groups, beta=0.3).toarray()
    assert output.sum(axis=1).min() >= 3
    assert np.ptp(output.mean(axis=0)) < 0.05
    assert (targeted(rows, 0, np.random.default_rng(0), groups=groups, beta=1) != rows).nnz == 0
