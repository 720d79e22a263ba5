import math
import pickle

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.sparse import csr_array
from scipy.stats import kstest, norm

from noisyrec.errors import UserError
from noisyrec.privacy.budgets.accounting import Steps, epsilon_of, gaussian_epsilon, gaussian_mu
from noisyrec.privacy.budgets.budget import ROUNDING, Budget


def budget(epsilon=1.0, delta=1e-5, unit="user"):
    return Budget(epsilon, delta, unit, np.random.default_rng(0))


def delta_by_integration(mu, epsilon, rate=1.0):
    """The definition: the mass by which one density exceeds e^epsilon times the other."""

    def excess(x):
        with_user = rate * norm.pdf(x, mu) + (1 - rate) * norm.pdf(x)
        return with_user - math.exp(epsilon) * norm.pdf(x)

    crossing = mu / 2 + math.log((math.exp(epsilon) - 1 + rate) / rate) / mu
    return quad(excess, crossing, crossing + 40, epsabs=0)[0]


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-5), (1, 1e-5), (10, 1e-9), (3, 0.2)])
def test_the_gaussian_noise_is_exactly_enough(epsilon, delta):
    assert delta_by_integration(gaussian_mu(epsilon, delta), epsilon) == pytest.approx(delta, 1e-6)


def test_one_sampled_step_has_the_epsilon_of_its_definition():
    found = epsilon_of(0, Steps(0.1, 1, 0.8), 1e-5, 4)
    assert delta_by_integration(1.25, found, 0.1) < 1e-5
    assert delta_by_integration(1.25, found - 0.05, 0.1) > 1e-5


def test_gaussian_releases_count_beside_sampled_steps():
    with_idle_steps = epsilon_of(1.0, Steps(0.01, 5, 3.0), 1e-5, 4)
    assert 0 < with_idle_steps - gaussian_epsilon(1.0, 1e-5) < 0.03


@pytest.mark.parametrize("epsilon", [1e-9, 1e-3, 1, 50, 1e4, 1e15])
@pytest.mark.parametrize("delta", [1e-300, 1e-5, 0.999])
def test_a_spent_budget_is_at_most_its_epsilon(epsilon, delta):
    spending = budget(epsilon, delta)
    assert spending.spent() == 0
    for _ in range(7):
        assert np.isfinite(spending.release(np.zeros(2), sensitivity=1, share=1 / 7)).all()
    assert epsilon * 0.999 - 1e-6 < spending.spent() <= epsilon


def test_the_noise_is_gaussian_with_the_stated_deviation():
    noised = budget().release(np.full(20_000, 5), sensitivity=2, share=0.25)
    assert kstest(noised, norm(5, 2 * 2 * 3.73).cdf).pvalue > 0.01
    assert budget().noise(0.25) == pytest.approx(2 * 3.7306 * ROUNDING, 1e-4)


def test_sampled_steps_draw_poisson_samples_and_spend_the_rest():
    spending, samples = budget(), []

    def total_of(users):
        samples.append(users)
        return np.zeros(500)

    spending.release(np.zeros(1), sensitivity=1, share=0.3)
    noise = list(spending.sampled(total_of, users=1000, rate=0.25, steps=60, sensitivity=2))
    sizes = list(map(len, samples))
    assert np.mean(sizes) == pytest.approx(250, abs=6)
    assert np.std(sizes) == pytest.approx(math.sqrt(1000 * 0.25 * 0.75), rel=0.3)
    assert 0.99 < spending.spent() <= 1
    assert spending.left == 0
    # For this many steps, the central limit of Bu et al. 2020 is close.
    limit = 1 / math.sqrt(math.log1p(0.7 / 3.7306**2 / (0.25**2 * 60)))
    assert np.std(noise) == pytest.approx(2 * limit, rel=0.05)


@pytest.mark.parametrize(("epsilon", "delta"), [(1e-4, 1e-5), (1e4, 1e-5), (1, 1e-30)])
def test_beyond_the_prv_accountants_range_sampling_gets_no_credit(epsilon, delta):
    spending = budget(epsilon, delta)
    steps = spending.sampled(lambda _: np.zeros(5000), users=9, rate=0.1, steps=4, sensitivity=1)
    assert np.std(list(steps)) == pytest.approx(budget(epsilon, delta).noise(1 / 4), rel=0.02)
    assert spending.spent() <= epsilon


def overspend():
    spending = budget()
    for _ in range(2):
        spending.release(np.zeros(1), sensitivity=1, share=0.6)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: budget(epsilon=0), "epsilon above 0"),
        (lambda: budget(epsilon=math.nan), "epsilon above 0"),
        (lambda: budget(delta=0), "between 0 and 1"),
        (lambda: budget(delta=1), "between 0 and 1"),
        (lambda: budget(unit="item"), "'user' or 'interaction'"),
        (overspend, "0.4 is left"),
        (lambda: budget().release(np.zeros(1), sensitivity=1, share=-1), "above 0"),
        (lambda: budget().release(np.zeros(1), sensitivity=0, share=1), "sensitivity"),
        (lambda: budget().release(np.full(1, np.nan), sensitivity=1, share=1), "NaN"),
        (lambda: budget().release(csr_array(np.eye(2)), sensitivity=1, share=1), "dense"),
        (lambda: budget().sampled(len, users=1, rate=2, steps=1, sensitivity=1), "a rate in"),
        (
            lambda: budget(unit="interaction").sampled(
                len, users=1, rate=1, steps=1, sensitivity=1
            ),
            "whole user only",
        ),
        (lambda: pickle.dumps(budget()), "keeps its `budget`"),
    ],
)
def test_misuse_is_refused(misuse, words):
    with pytest.raises(UserError, match=words):
        misuse()
