"""The search for the user and item that a mechanism protects least."""

import math

import numpy as np
import pytest
from samples import matrix
from scipy import stats

from noisyrec.privacy.checks.audit import audit, epsilon_shown
from noisyrec.privacy.checks.worst_case import worst_case
from noisyrec.privacy.mechanisms.one_bit import analytic_epsilon, one_bit
from noisyrec.privacy.mechanisms.randomized_response import randomized_response
from noisyrec.privacy.mechanisms.targeted import targeted

USERS, ITEMS = 200, 150
PROFILES = np.outer(np.linspace(0.1, 1, USERS), np.linspace(0.6, 0.02, ITEMS))
# Nobody has the last item.
PROFILES[:, -1] = 0
ROWS = matrix(np.random.default_rng(0).random(PROFILES.shape) < PROFILES)
GROUPS = np.where(np.arange(USERS) % 40 == 7, "few", "many")


def search(perturb, rows=ROWS, trials=10_000, seed=0, profiles=()):
    return worst_case(perturb, rows, profiles, trials, np.random.default_rng(seed))


def flipping(epsilon):
    return lambda rows, users, random: randomized_response(rows, epsilon, random)


def sparing(spared):
    """Randomized response at 1, but for cells that go out in the clear."""

    def perturb(rows, users, random):
        true, noisy = rows.toarray(), randomized_response(rows, 1, random).toarray()
        place, item = np.indices(true.shape, sparse=True)
        return matrix(np.where(spared(true > 0, users[:, None], place, item), true, noisy))

    return perturb


LEAKS = {
    "half of the items": lambda has, user, place, item: item >= ITEMS // 2,
    "one rare item": lambda has, user, place, item: item == ITEMS - 2,
    "an item that nobody has": lambda has, user, place, item: item == ITEMS - 1,
    "one item's true rows": lambda has, user, place, item: has & (item == 140),
    "one user": lambda has, user, place, item: user == 77,
    "a small group": lambda has, user, place, item: GROUPS[user] == "few",
    "large profiles": lambda has, user, place, item: has.sum(axis=1, keepdims=True) > 45,
    "small profiles": lambda has, user, place, item: has.sum(axis=1, keepdims=True) < 5,
    "one row of the matrix": lambda has, user, place, item: place == 77,
    "every second row": lambda has, user, place, item: place % 2 == 0,
    "a corner of the matrix": lambda has, user, place, item: (place < 20) & (item > 100),
    "one cell": lambda has, user, place, item: (user == 150) & (item == ROWS[[150]].indices[3]),
    "absent rows, so none is added": lambda has, user, place, item: ~has,
    "true rows, so none is dropped": lambda has, user, place, item: has,
}


@pytest.mark.parametrize("spared", LEAKS)
def test_a_mechanism_that_spares_some_cells_is_caught(spared):
    found = search(sparing(LEAKS[spared]))
    assert 4 < found.epsilon <= found.limit
    assert found.unbounded


def test_a_weaker_epsilon_for_one_item_is_measured():
    def perturb(rows, users, random):
        strong, weak = (randomized_response(rows, eps, random).toarray() for eps in (1, 3))
        return matrix(np.where(np.arange(ITEMS) == 99, weak, strong))

    found = search(perturb)
    assert 2.7 < found.epsilon < 3.05
    assert not found.unbounded


def test_randomized_response_stays_below_its_epsilon_at_95_percent():
    random, rows = np.random.default_rng(0), ROWS[:60, :40]
    found = []
    for seed in range(40):
        profiles = [audit(flipping(1), rows, user, 600, random) for user in (50, 55, 59)]
        found.append(search(flipping(1), rows, 600, seed, profiles))
    assert sum(one.epsilon > 1 for one in found) <= 2
    assert np.median([one.epsilon for one in found]) > 0.8
    assert not any(one.unbounded for one in found)


def test_one_bit_reveals_most_about_the_smallest_profile():
    rows = ROWS[np.diff(ROWS.indptr) >= 4]
    found = search(lambda rows, users, random: one_bit(rows, 1, random), rows)
    expected = analytic_epsilon(1, 4, len(np.unique(rows.indices)))
    assert found.epsilon == pytest.approx(expected - 0.25, abs=0.3)


def test_targeted_has_no_finite_epsilon():
    found = search(lambda rows, users, random: targeted(rows, 1, random, groups=GROUPS[users]))
    assert found.unbounded
    assert found.epsilon > found.limit - 1


@pytest.mark.parametrize("output", [0, 1])
def test_an_output_that_ignores_the_input_shows_nothing(output):
    found = search(lambda rows, users, random: matrix(np.full(rows.shape, output)), trials=1000)
    assert (found.epsilon, found.unbounded) == (0, False)


@pytest.mark.parametrize("dense", [[[1]], [[1, 0], [0, 0]], [[0, 0, 1]] * 2])
@pytest.mark.parametrize("trials", [1, 100])
def test_tiny_data_and_few_trials_give_a_bound_within_the_limit(dense, trials):
    found = search(lambda rows, users, random: rows, matrix(dense), trials)
    assert found.epsilon <= found.limit
    assert found.unbounded == (found.epsilon > 2) == (trials > 1)


def test_the_bound_is_the_log_odds_of_the_lowest_likely_accuracy():
    low = stats.binomtest(900, 1000, alternative="greater").proportion_ci(0.99).low
    assert epsilon_shown(np.array([900, 100]), 0.01) == pytest.approx(math.log(low / (1 - low)))
    assert epsilon_shown(np.array([[0, 0], [0, 9], [50, 50]]), 0.01).tolist() == [0, 0, 0]
