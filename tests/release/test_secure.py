"""A release's noise, and the argument that Gaussian DP holds for it."""

import math

import numpy as np
import pytest
from releasing import IDS, ROWS
from samples import matrix
from scipy.integrate import quad
from scipy.special import logsumexp
from scipy.stats import kstest, norm

from noisyrec.errors import UserError
from noisyrec.privacy.budgets.accounting import gaussian_delta
from noisyrec.release.ledger import rho_for
from noisyrec.release.secure import (
    MAX_VOTES,
    SMOOTHING,
    SecureBudget,
    frequent_items,
    sure_items,
    threshold,
)

INTEGERS = np.arange(-400, 401)


def discrete_gaussian(centre, width):
    logs = -((INTEGERS - centre) ** 2) / (2 * width**2)
    return np.exp(logs - logsumexp(logs))


def test_the_noise_is_the_studys_and_opendp_charges_no_more_than_the_ledger():
    budget = SecureBudget(1, 1e-5)
    noised = budget.release(np.full(10_000, 5), sensitivity=2, share=0.25)
    assert kstest(noised, norm(5, 2 * 2 * 3.73).cdf).pvalue > 1e-9
    assert noised.std() == pytest.approx(2 * 2 * 3.73, rel=0.045)
    budget.release(np.zeros(1), sensitivity=1, share=0.75)
    assert 0.99 < budget.charged_rho / rho_for(1, 1e-5) <= 1
    assert 0.999 < budget.spent() <= 1
    with pytest.raises(UserError, match="not made of rounded parts"):
        SecureBudget(1, 1e-5).release(np.full(1, 0.1), sensitivity=1, share=1)


@pytest.mark.parametrize("outcome", [0, 3, 17])
def test_the_discrete_noise_is_continuous_noise_that_is_rounded_at_random(outcome):
    def chance(drawn):
        return norm.pdf(drawn, 0, 1.5) * discrete_gaussian(drawn, SMOOTHING)[400 + outcome]

    widened = discrete_gaussian(0, math.hypot(1.5, SMOOTHING))[400 + outcome]
    assert quad(chance, -30, 30, epsabs=0, epsrel=1e-12)[0] == pytest.approx(widened, rel=1e-10)


def test_narrow_discrete_noise_keeps_to_the_gaussian_curve_only_because_it_is_widened():
    def excess(width, epsilon):
        with_user, without = discrete_gaussian(1, width), discrete_gaussian(0, width)
        delta = np.maximum(with_user - math.exp(epsilon) * without, 0).sum()
        return delta - gaussian_delta(1 / 0.8, epsilon)

    epsilons = np.linspace(0, 6, 61)
    assert max(excess(0.8, epsilon) for epsilon in epsilons) > 0.01
    assert max(excess(math.hypot(0.8, SMOOTHING), epsilon) for epsilon in epsilons) < 0
    step = 1 / SecureBudget.scale
    noised = SecureBudget(10, 1e-5).release(np.zeros(2_000), sensitivity=step, share=1)
    assert noised.std() / step == pytest.approx(math.hypot(0.5, SMOOTHING), rel=0.1)


@pytest.mark.parametrize("votes", [1, 7, MAX_VOTES])
def test_one_users_items_pass_the_catalogues_threshold_with_a_chance_of_at_most_delta(votes):
    passes = norm.sf(threshold(3, 1e-8), 1 / math.sqrt(votes), 3)
    assert votes * passes <= 1e-8
    assert votes < MAX_VOTES or votes * passes > 0.99e-8


def test_frequent_items_pass_and_rare_ones_do_not():
    rows = matrix(np.hstack([ROWS.toarray(), np.eye(600, 5)]))
    assert sure_items(rows, SecureBudget(4, 1e-5), 1e-8) == len(IDS)
    assert frequent_items(rows, SecureBudget(4, 1e-5), 1e-8).tolist() == list(range(30))
