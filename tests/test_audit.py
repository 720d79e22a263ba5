"""The audit of a mechanism."""

import math

import numpy as np
import pytest
from inprocess import run
from samples import orders, random_rows
from scipy import stats

from noisyrec.privacy import one_bit
from noisyrec.privacy import randomized_response as flips
from noisyrec.privacy.audit import Audited, audit, background

RR = "randomized-response"
SHOP = {
    "datasets": ["shop"],
    "sources": {"shop": {"path": "orders.csv", "min_user_interactions": 5}},
}


def test_the_audited_epsilon_by_hand():
    def upper(errors):
        return stats.binomtest(errors, 1000).proportion_ci(0.95).high

    assert Audited(10, 300, 1000).epsilon == pytest.approx(math.log((1 - upper(300)) / upper(10)))
    assert Audited(300, 10, 1000).epsilon == Audited(10, 300, 1000).epsilon
    assert Audited(0, 1000, 1000).epsilon == Audited(500, 500, 1000).epsilon == 0
    assert Audited(0, 0, 1000).epsilon_high == math.inf


def audited(mechanism, epsilon):
    others = background(random_rows(200, 100))
    return audit(
        mechanism, epsilon, np.arange(0, 100, 20), others, 100_000, np.random.default_rng(0)
    )


@pytest.mark.parametrize("epsilon", [1, 5])
def test_the_audit_finds_the_nominal_epsilon_of_randomized_response(epsilon):
    assert epsilon - 0.2 < audited(flips.randomized_response, epsilon).epsilon <= epsilon


def test_the_audit_finds_the_analytic_epsilon_of_one_bit():
    expected = one_bit.analytic_epsilon(1, 5, 100)
    assert expected == pytest.approx(1 + math.log(96 / 4))
    found = audited(one_bit.one_bit, 1)
    assert expected - 0.2 < found.epsilon < expected < found.epsilon_high


def test_a_leaky_mechanism_is_caught():
    def adds_too_few(rows, epsilon, random):
        kept = rows.multiply(flips.randomized_response(rows, epsilon, random))
        fakes = flips.randomized_response(rows, epsilon + 1, random) > rows
        return kept + fakes

    assert audited(adds_too_few, 1).epsilon > 1.7


def test_the_audit_is_a_cached_step_that_reaches_the_summary(folder):
    orders().to_csv("orders.csv", index=False)
    study = SHOP | {"mechanisms": ["one-bit", RR], "epsilons": [1], "audit": {"trials": 5000}}
    found = run(**study, models=["Pop-B"])
    assert found.table("audit")["profile"].tolist() == ["small", "median", "large"] * 2
    assert 0.85 < found.value("audited_epsilon", mechanism=RR) < 1.02
    assert found.value("audited_epsilon", mechanism="one-bit") > 2.5
    assert run(**study, models=["II-B"], seeds=[1]).labels("audit") == []
