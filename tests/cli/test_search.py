"""The search for epsilon, and the forecast for more users."""

import math
from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
from samples import SHOP, matrix

import noisyrec
from noisyrec.analysis.decision.crossing import crossing
from noisyrec.analysis.decision.search_steps import Point, next_values, smallest_enough
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.cli.searching import search_with
from noisyrec.errors import UserError
from noisyrec.models.linear.private_ease import PrivateEASE
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.budgets.budget import Budget

STUDY = SHOP | {"models": ["EASE"], "mechanisms": ["central-user"], "epsilons": [10, 0.1]}


def tastes(n_users=900, n_items=48):
    liked = np.add.outer(np.arange(n_users), -np.arange(n_items)) % 4 == 0
    return matrix(liked & (np.random.default_rng(0).random(liked.shape) < 0.8))


@pytest.fixture
def _orders(folder):
    users, items = tastes().nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)


def searched(loss_at, tolerated, start=(1, 4, 10)):
    tried = list(start)
    while True:
        points = [Point(one, Interval(*[loss_at(one)] * 3)) for one in sorted(tried)]
        if not (more := next_values(points, tolerated, 10)):
            return smallest_enough(points, tolerated, 10), tried[len(start) :]
        tried += more


@pytest.mark.parametrize("true", [0.07, 0.8, 1.5, 3.9, 6.5, 9.7])
def test_a_few_values_find_the_crossing_of_a_smooth_curve(true):
    found, added = searched(lambda epsilon: 30 / math.sqrt(epsilon), 30 / math.sqrt(true))
    assert true <= found <= 1.12 * true
    assert len(added) <= 6


def test_one_value_shows_that_nothing_is_enough():
    assert searched(lambda epsilon: 50 - epsilon, 10, start=(1, 4)) == (None, [10])
    assert searched(lambda epsilon: 50 - epsilon, 10) == (None, [])


def test_one_lucky_run_is_not_taken_for_the_crossing():
    losses = {1: 30, 2: 9, 3: 20, 4: 16, 8: 5}
    points = [Point(epsilon, Interval(loss, loss, loss)) for epsilon, loss in losses.items()]
    assert smallest_enough(points, 10, 10) == 8
    # The first three fit as their mean, 15, and 10 lies half way from there to 5.
    assert crossing(list(losses), list(losses.values()), 10) == pytest.approx(math.sqrt(4 * 8))


@pytest.mark.usefixtures("_orders")
def test_a_search_goes_on_after_a_stop_attacks_only_its_find_and_stays_in_the_study():
    study, calls = STUDY | {"attacks": ["interaction"]}, []

    def run_until(rule="report"):
        if len(calls) == 2:
            calls.append(None)
            raise KeyboardInterrupt
        calls.append(inprocess.run(rule, **study))
        return noisyrec.load(calls[-1].folder)

    with pytest.raises(KeyboardInterrupt):
        search_with(run_until)
    results = search_with(run_until)
    [found], [decision] = results.search.itertuples(), results.decision.itertuples()
    assert 0.1 < found.ci_low <= found.epsilon <= found.ci_high <= 10
    assert (decision.verdict, decision.epsilon) == ("ship", found.epsilon)
    below = results.options.query("epsilon < @found.epsilon").sort_values("epsilon").iloc[-1]
    assert below["valid_loss_pct"] > 10 >= decision.valid_loss_pct
    trainings = [label for call in calls if call for label in call.labels("train")]
    assert len(trainings) == len(set(trainings)) == 3 + found.values_tried <= 10
    assert set(results.attacks["epsilon"]) == {math.inf, 10, 0.1, found.epsilon}
    assert f"is {found.epsilon:g} (95%" in Path(results.folder, "decision.txt").read_text()
    assert not inprocess.run(**study).ran


@pytest.mark.usefixtures("_orders")
def test_a_search_without_a_proven_setting_is_refused():
    study = STUDY | {"report": {"trust_server": False}}
    with pytest.raises(UserError, match="nothing to search"):
        search_with(lambda rule: noisyrec.load(inprocess.run(rule, **study).folder))


def test_a_forecast_is_the_model_of_so_many_copies_of_the_users():
    def halves(rows, **more):
        budget = Budget(1, 1e-5, "user", np.random.default_rng(0), **more)
        return PrivateEASE(rows, None, budget=budget).halves

    rows = tastes(200)
    copies = matrix(np.tile(rows.toarray(), (4, 1)))
    np.testing.assert_allclose(abs(halves(rows, more_users=4)), abs(halves(copies)), atol=1e-4)


@pytest.mark.usefixtures("_orders")
def test_a_forecast_has_its_true_guarantee_is_never_shipped_and_names_the_users_needed():
    found = inprocess.run(
        "report",
        **STUDY | {"mechanisms": [{"central-user": {"more_users": [1, 10]}}], "epsilons": [0.2]},
        report={"max_epsilon": 5},
        audit={"trials": 10},
    )
    privacy = found.table("privacy").set_index("mechanism")
    assert list(privacy.index) == ["central-user", "central-user(more_users=10)"]
    true = gaussian_epsilon(10 * gaussian_mu(0.2, 1e-5), 1e-5)
    for column in ("guaranteed_epsilon", "user_epsilon"):
        assert privacy[column].tolist() == pytest.approx([0.2, true])
    assert 0.2 < privacy["worst_audited_epsilon"].iloc[1] <= true < 5
    assert found.value("recall", mechanism=privacy.index[1]) > 0.95
    assert found.table("decision")["verdict"].item() == "none"
    assert set(found.table("options")["mechanism"]) == {"central-user"}
    needed = found.table("forecast").set_index("user_epsilon")["users_needed"]
    ratio = gaussian_mu(5, 1e-5) / gaussian_mu(1, 1e-5)
    assert needed[1] / needed[5] == pytest.approx(ratio, rel=0.01)
    assert (
        "By a forecast, EASE under central-user needs"
        in (found.folder / "decision.txt").read_text()
    )
