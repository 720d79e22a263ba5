"""The search for epsilon, and the forecast for more users."""

import math

import inprocess
import numpy as np
import pandas as pd
import pytest
from invented import Planted, closing_text, results
from samples import SHOP, matrix

import noisyrec
from noisyrec.analysis.decision.curves import Point, crossing
from noisyrec.analysis.decision.search_steps import next_values, smallest_enough
from noisyrec.analysis.decision.searches import Search, write_searches
from noisyrec.analysis.results.keys import Cell
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.cli.searching import search_with
from noisyrec.errors import UserError
from noisyrec.models.linear.private_ease import PrivateEASE
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.budgets.budget import Budget

STUDY = SHOP | {"models": ["EASE"], "mechanisms": ["central-user"], "epsilons": [4, 0.5]}


def tastes(n_users=900, n_items=48):
    liked = np.add.outer(np.arange(n_users), -np.arange(n_items)) % 4 == 0
    return matrix(liked & (np.random.default_rng(0).random(liked.shape) < 0.8))


@pytest.fixture
def _orders(folder):
    users, items = tastes().nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)


def point(epsilon, loss):
    return Point(Cell("shop", "holdout", "EASE", "central-user", epsilon), Interval(*[loss] * 3))


def searched(loss_at, tolerated, start=(1, 4, 10)):
    tried = list(start)
    while True:
        points = [point(one, loss_at(one)) for one in sorted(tried)]
        if not (more := next_values(points, tolerated, 10)):
            return smallest_enough(points, tolerated, 10), tried[len(start) :]
        tried += more


@pytest.mark.parametrize("tolerated", [99, 33.5, 24.5, 15.2, 11.8, 9.6])
def test_a_few_values_find_the_crossing_of_a_smooth_curve(tolerated):
    found, added = searched(lambda epsilon: 30 / math.sqrt(epsilon), tolerated)
    true = (30 / tolerated) ** 2
    assert true <= found <= 1.12 * true
    assert len(added) <= 6


def test_one_value_shows_that_nothing_is_enough():
    assert searched(lambda epsilon: 50 - epsilon, 10, start=(1, 4)) == (None, [10])
    assert searched(lambda epsilon: 50 - epsilon, 10) == (None, [])


def test_a_search_finds_what_the_decision_ships_and_steers_by_a_falling_curve():
    losses = {1: 30, 2: 9, 3: 20, 4: 16, 8: 5}
    assert smallest_enough([point(*one) for one in losses.items()], 10, 10) == 2
    # The first three fit as their mean, 15, and 10 lies half way from there to 5.
    assert crossing(list(losses), list(losses.values()), 10) == pytest.approx(math.sqrt(4 * 8))


@pytest.mark.usefixtures("_orders")
def test_a_search_goes_on_after_a_stop_attacks_only_its_find_and_stays_in_the_study():
    study, calls = STUDY | {"attacks": ["interaction"]}, []

    def run_until(rule="report"):
        if len(calls) == 2:
            calls.append(None)
            raise KeyboardInterrupt
        calls.append(inprocess.run("aggregate", **study))
        return noisyrec.load(calls[-1].folder)

    with pytest.raises(KeyboardInterrupt):
        search_with(run_until)
    assert "is unfinished. `noisyrec search` goes on" in closing_text(run_until().folder)
    ended = search_with(run_until)
    [found], [decision] = ended.search.itertuples(), ended.decision.itertuples()
    assert 0.5 < found.ci_low <= found.epsilon <= found.ci_high <= 4
    assert (decision.verdict, decision.epsilon) == ("ship", found.epsilon)
    below = ended.options.query("epsilon < @found.epsilon").sort_values("epsilon").iloc[-1]
    assert below["valid_loss_pct"] > 10 >= decision.valid_loss_pct
    trainings = [label for call in calls if call for label in call.labels("train")]
    assert len(trainings) == len(set(trainings)) == 3 + found.values_tried <= 10
    assert set(ended.attacks["epsilon"]) == {math.inf, 4, 0.5, found.epsilon}
    assert f"is {found.epsilon:g} (95%" in closing_text(ended.folder)
    assert not inprocess.run(**study).ran

    # Under another tolerance, a value that the search only passed by is shipped.
    steps = ended.options.query("0.5 < epsilon < @found.epsilon and objection.isna()")
    step = steps.sort_values("epsilon").iloc[-1]
    again = inprocess.run(**study, report={"tolerated_loss_pct": math.ceil(step["valid_loss_pct"])})
    assert 0.5 < again.table("decision")["epsilon"].item() <= step["epsilon"]
    assert "The smallest ε" not in closing_text(again.folder)
    assert "its model was not attacked" in closing_text(again.folder)


def test_a_search_without_a_proven_setting_is_refused(tmp_path):
    cells = [Planted(), Planted("EASE", "central-user", 1), Planted("EASE", "one-bit", 1)]
    folder = results(tmp_path, cells, seeds=[0], report={"trust_server": False})
    with pytest.raises(UserError, match="nothing to search"):
        search_with(lambda rule: noisyrec.load(folder))


def test_a_stored_search_whose_data_has_become_too_little_is_refused_too(tmp_path):
    folder = results(tmp_path, [Planted(), Planted("EASE", "central-user", 1)], test_users=5)
    write_searches(folder, [Search("shop", "holdout", "EASE", "central-user", 10, 10, [1])])
    with pytest.raises(UserError, match="nothing to search"):
        search_with(lambda rule: noisyrec.load(folder))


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
    said = "By the forecast, EASE under central-user at ε = 0.2 needs between 900 and 9,000 users."
    assert said in closing_text(found.folder)
