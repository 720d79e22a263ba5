"""The audit of a mechanism."""

import math

import numpy as np
import pytest
from inprocess import plan, run
from samples import SHOP, matrix, random_rows
from scipy import stats
from scipy.sparse import vstack

from noisyrec.data.matrix import from_pairs
from noisyrec.privacy.checks.audit import Audited, audit
from noisyrec.privacy.mechanisms import one_bit
from noisyrec.privacy.mechanisms import randomized_response as flips
from noisyrec.privacy.mechanisms.mechanism import perturbed

RR = "randomized-response"


def test_the_audited_epsilon_by_hand():
    def upper(errors):
        return stats.binomtest(errors, 1000).proportion_ci(0.95).high

    assert Audited(10, 300, 1000).epsilon == pytest.approx(math.log((1 - upper(300)) / upper(10)))
    assert Audited(300, 10, 1000).epsilon == Audited(10, 300, 1000).epsilon
    assert Audited(0, 1000, 1000).epsilon == Audited(500, 500, 1000).epsilon == 0
    assert Audited(0, 0, 1000).epsilon_high == math.inf


def at(mechanism, epsilon):
    return lambda rows, users, random: perturbed(mechanism, rows, epsilon, random)


def audited(mechanism, epsilon):
    rows = vstack([matrix([np.arange(100) % 20 == 0]), random_rows(200, 100)], format="csr")
    return audit(at(mechanism, epsilon), rows, 0, 100_000, np.random.default_rng(0))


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


HALF_IN_THE_CLEAR = """
from noisyrec.privacy.mechanisms.randomized_response import randomized_response

def half(rows, epsilon, random):
    output, middle = randomized_response(rows, epsilon, random).toarray(), rows.shape[1] // 2
    output[:, middle:] = rows.toarray()[:, middle:]
    return output
"""


def test_a_study_audits_each_mechanism_once_and_finds_the_one_that_spares_some_items(shop):
    (shop / "mine.py").write_text(HALF_IN_THE_CLEAR)
    study = SHOP | {"mechanisms": ["mine:half", "one-bit", RR], "epsilons": [1]}
    study["audit"] = {"trials": 5000}
    found = run(**study, models=["Pop-B"])
    table = found.table("audit").set_index("mechanism")
    assert table["profile"].tolist() == ["small", "median", "large"] * 3
    assert 0.85 < found.value("audited_epsilon", mechanism=RR) < 1.02
    assert found.value("audited_epsilon", mechanism="one-bit") > 2.5
    assert table.loc[["mine:half", RR], "no_finite_epsilon"].tolist() == [True] * 3 + [False] * 3
    assert table.loc["mine:half", "audited_epsilon"].max() <= 1.05
    assert table.loc["mine:half", "worst_audited_epsilon"].min() > 5
    assert table.loc[RR, "worst_audited_epsilon"].between(0.8, 1).all()
    audits = plan(**study, models=["II-B"], seeds=[1]).jobs("audit")
    assert [job.folder for job in audits] == [job.folder for job in found.plan.jobs("audit")]


def test_a_huge_profile_gets_fewer_trials_and_says_how_many():
    users = np.repeat([0, 1], [10, 20_000])
    rows = from_pairs(users, np.arange(len(users)), (2, len(users)))
    handled = []

    def unchanged(given, users, random):
        handled.append(given.nnz)
        return given

    random = np.random.default_rng(0)
    assert audit(unchanged, rows, 0, 100_000, random).trials == 100_000
    handled.clear()
    found = audit(unchanged, rows, 1, 100_000, random)
    assert (found.trials, found.errors) == (390, (0, 0))
    assert sum(handled) < 2e7
