"""Each attack succeeds on planted structure, and its interval covers chance where there is none."""

import math
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from samples import matrix, random_rows
from scipy import stats
from sklearn.metrics import roc_auc_score

from noisyrec.analysis.results.keys import Group
from noisyrec.analysis.statistics.attack_measures import measure
from noisyrec.analysis.statistics.attack_summary import summarise
from noisyrec.attacks import Guesses, Successes, Truth, attribute, membership, relink
from noisyrec.attacks.contract import checked_results
from noisyrec.attacks.queries import Queries
from noisyrec.errors import UserError
from noisyrec.privacy.mechanisms.randomized_response import flip_chance, randomized_response

USERS, ITEMS = 400, 300


def rng(seed=0):
    return np.random.default_rng(seed)


def figures(*seeds, n_users=USERS, groups=None):
    members = {Group("all"): np.ones(n_users, bool)} | (groups or {})
    measured = [measure(checked_results(one, n_users), members) for one in seeds]
    return summarise(measured, 30).set_index(["group", "metric"]).sort_index()


def overall(results, metric="auc"):
    return figures(results).loc["all", metric]


def covers(figure, value):
    return figure["ci_low"] <= value <= figure["ci_high"]


def study(seed=0):
    """Profiles of many sizes, over items of any popularity. Women have more of the even items."""
    random = rng(seed)
    gender = np.where(np.arange(USERS) % 3, "M", "F")
    taste = np.where((gender == "F")[:, None] == (np.arange(ITEMS) % 2 == 0), 1, 0.3)
    chances = np.outer(random.uniform(0.2, 1, USERS), np.linspace(0.5, 0.05, ITEMS)) * taste
    has, held = random.random(chances.shape) < chances, random.random(chances.shape) < 0.25
    attributes = pd.DataFrame({"gender": pd.Categorical(gender, ["F", "M", "NA"])})
    return Truth(matrix(has & ~held), matrix(has & held), matrix(has), attributes)


def with_new_users(truth):
    held_out = (rng(1).random(USERS) < 0.3)[:, None]
    train, test = truth.profiles.toarray() * ~held_out, truth.test.toarray() * held_out
    return replace(truth, train=matrix(train), test=matrix(test))


@dataclass
class Linear:
    weights: np.ndarray
    profiles: object

    def scores(self, users):
        return self.profiles[users] @ self.weights

    def for_profiles(self, profiles):
        return Linear(self.weights, profiles)


def queries(weights, truth):
    model = Linear(weights, truth.train)
    return Queries(model, ITEMS, trained=model)


def overfitted(rows):
    inverse = np.linalg.inv((rows.T @ rows).toarray() + np.eye(ITEMS))
    return np.eye(ITEMS) - inverse / inverse.diagonal()


@pytest.mark.parametrize("levels", [2, 7, 10**6])
def test_the_auc_is_that_of_scikit_learn_with_ties_too(levels):
    random = rng()
    answers = random.random(3 * USERS) < 0.3
    scores = np.floor(levels * (random.random(len(answers)) + 0.3 * answers))
    guesses = Guesses(np.arange(len(answers)) % USERS, answers, scores)
    assert overall(guesses)["value"] == pytest.approx(roc_auc_score(answers, scores), abs=1e-12)


def test_gender_is_told_from_planted_tastes():
    truth = study()
    assert overall(attribute.from_rows(truth.train, truth, rng()))["ci_low"] > 0.9
    assert overall(attribute.from_lists(truth.test, truth, rng()))["ci_low"] > 0.75


def test_the_attacker_learns_from_the_outputs_so_disguising_the_items_does_not_help():
    truth = study()
    disguised = truth.train[:, np.roll(np.arange(ITEMS), 1)]
    assert overall(attribute.from_rows(disguised, truth, rng()))["ci_low"] > 0.9


def test_a_group_is_told_from_the_shape_of_a_profile_where_its_sum_is_level():
    """Each item is stored as often for women as for men, but a woman's lie all on one side."""
    random, truth = rng(), study()
    female = (truth.attributes["gender"] == "F").to_numpy()[:, None]
    typicality = np.linspace(-1, 1, ITEMS)
    true = random.random((USERS, ITEMS)) < 0.25 + 0.2 * np.where(female, typicality, -typicality)
    side = random.choice([-1, 1], (USERS, 1))
    wanted = random.random(true.shape) < np.where(female, 0.4 * (side * typicality > 0), 0.2)
    stored, truth = matrix(wanted), replace(truth, train=matrix(true))
    assert overall(attribute.from_lists(stored, truth, rng()))["value"] < 0.7
    assert overall(attribute.from_rows(stored, truth, rng()))["ci_low"] > 0.9


@pytest.mark.parametrize(
    ("attack", "shuffles"), [(attribute.from_lists, 30), (attribute.from_rows, 10)]
)
def test_with_shuffled_labels_the_attribute_intervals_cover_chance(attack, shuffles):
    truth, covered = study(), 0
    for seed in range(shuffles):
        labels = truth.attributes.sample(frac=1, random_state=seed, ignore_index=True)
        guesses = attack(truth.train, replace(truth, attributes=labels), rng(seed))
        covered += covers(overall(guesses), 0.5)
    assert covered >= 0.9 * shuffles


def test_among_many_users_fewer_are_guessed_by_an_attacker_who_learns_from_as_many(monkeypatch):
    truth = study()
    everyone, _ = attribute.from_rows(truth.train, truth, rng())
    monkeypatch.setattr(attribute, "ENOUGH_GUESSED", USERS // 4)
    some, _ = attribute.from_rows(truth.train, truth, rng())
    assert len(some.users) == 2 * USERS // attribute.FOLDS
    assert some.right_answers.tolist() == everyone.right_answers[some.users].tolist()
    assert some.scores.tolist() == everyone.scores[some.users].tolist()


def test_unknown_and_rare_values_are_not_guessed_and_one_value_alone_gives_nothing():
    truth = study()
    values = np.repeat(["a", "b", "c", "rare", "NA"], [100, 100, 100, 9, 91])
    attributes = pd.DataFrame({"many": values, "one": "x"}, dtype="category")
    found = list(attribute.from_rows(truth.train, replace(truth, attributes=attributes), rng()))
    assert [(one.attribute, one.value) for one in found] == [("many", value) for value in "abc"]
    assert found[1].users[found[1].right_answers].tolist() == list(range(100, 200))
    assert len(found[1].users) == 300


@pytest.mark.parametrize("epsilon", [0, 1, 4, math.inf])
def test_under_randomized_response_a_rows_rates_are_the_formulas(epsilon):
    truth, q = study(), flip_chance(epsilon)
    rows = randomized_response(truth.train, epsilon, rng(2))
    found = figures(membership.row_from_rows(rows, truth, rng())).loc["all"]
    for metric, expected in (("tpr", 1 - q), ("fpr", q), ("auc", 1 - q)):
        assert covers(found.loc[metric], expected)
        assert found.loc[metric, "ci_high"] - found.loc[metric, "ci_low"] < 0.04


def test_a_model_that_overfits_gives_away_rows_and_users():
    truth = study()
    model = queries(overfitted(truth.train), truth)
    assert overall(membership.row_from_model(model, truth, rng()))["ci_low"] > 0.7
    truth = with_new_users(truth)
    model = queries(overfitted(truth.train), truth)
    found = figures(membership.user_from_model(model, truth, rng())).loc["all"]
    assert found.loc["auc", "ci_low"] > 0.9
    assert found.loc["fpr", "value"] <= 0.05 < 0.8 < found.loc["tpr", "ci_low"]


@pytest.mark.parametrize("kind", ["echo", "other data", "constant"])
def test_a_model_that_ignores_its_data_gives_away_nothing(kind):
    """An echo of the query would seem to, if it were asked with the training rows alone."""
    weights = {
        "echo": np.eye(ITEMS),
        "other data": overfitted(study(5).train),
        "constant": np.zeros((ITEMS, ITEMS)),
    }[kind]
    truth = study()
    assert covers(overall(membership.row_from_model(queries(weights, truth), truth, rng())), 0.5)
    truth = with_new_users(truth)
    assert covers(overall(membership.user_from_model(queries(weights, truth), truth, rng())), 0.5)


def test_whose_row_it_is_says_nothing_even_where_the_split_differs_by_user():
    draws, share = rng().random((USERS, ITEMS)), np.linspace(0.02, 0.18, USERS)[:, None]
    truth = replace(
        study(), train=matrix(draws < share), test=matrix((draws >= share) & (draws < 0.2))
    )
    full_for_some = matrix(np.broadcast_to(share > 0.1, draws.shape))
    assert overall(membership.row_from_rows(full_for_some, truth, rng()))["value"] == 0.5


def test_an_item_without_a_score_counts_as_the_lowest():
    class Given:
        def scores(self, users):
            return np.array([[1, 3, -np.inf, 3], [-np.inf] * 4])[users]

    found = Queries(Given(), 4).standard_scores(matrix([[0, 1, 1, 0], [1, 0, 0, 0]]))
    assert found.tolist() == [1, -1, 0]


def test_true_rows_are_relinked_and_other_peoples_by_chance():
    truth = study()
    assert overall(relink.from_rows(truth.train, truth, rng()), "linked_pct")["ci_low"] > 95
    for unrelated in (random_rows(USERS, ITEMS), matrix(np.zeros((USERS, ITEMS)))):
        assert covers(overall(relink.from_rows(unrelated, truth, rng()), "linked_pct"), 100 / USERS)


def test_relinking_draws_lots_among_equal_profiles_and_skips_users_who_are_not_stored():
    rows = matrix([[1, 1, 0, 0]] * 3 + [[0, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0]])
    found = relink.from_rows(rows, replace(study(), train=rows), rng())
    assert found.users.tolist() == [0, 1, 2, 4, 5]
    np.testing.assert_allclose(found.chances, [1 / 3, 1 / 3, 1 / 3, 1, 1])


def noisy_guesses(seed, shift=1.0):
    """Five questions for each user, whose scores share most of their noise."""
    random, users = rng(seed), np.repeat(np.arange(USERS), 5)
    noise = 0.8 * random.normal(size=USERS)[users] + 0.6 * random.normal(size=len(users))
    return Guesses(users, users % 4 == 0, shift * (users % 4 == 0) + noise)


def test_the_auc_and_its_interval_are_those_of_leaving_each_user_out():
    whole = noisy_guesses(0)
    users, answers, scores = whole.users[:750], whole.right_answers[:750], whole.scores[:750]

    def area(kept):
        yes, no = scores[kept & answers], scores[kept & ~answers]
        return stats.mannwhitneyu(yes, no).statistic / len(yes) / len(no)

    spread = math.sqrt(149 * np.var([area(users != one) for one in range(150)]))
    found = figures(Guesses(users, answers, scores), n_users=150).loc["all", "auc"]
    assert found["value"] == pytest.approx(area(users >= 0))
    margin = math.hypot(stats.t.ppf(0.975, 149) * spread, 3.7 / answers.sum())
    assert found["ci_high"] - found["value"] == pytest.approx(margin, rel=1e-3)


def test_an_attack_that_is_worse_than_chance_is_turned_round_after_the_seeds_are_averaged():
    guesses = noisy_guesses(0)
    wrong = replace(guesses, scores=-guesses.scores)
    pd.testing.assert_frame_equal(figures(wrong), figures(guesses))
    assert figures(guesses, wrong).loc[("all", "auc"), "value"] == pytest.approx(0.5)


def test_each_group_has_its_own_figures():
    users = np.arange(USERS)
    female, exposed = users % 2 == 0, users < 200
    groups = {Group.of("gender", "F"): female, Group.of("activity", "high"): exposed}
    groups |= {Group.of("activity", "low"): ~exposed, Group.of("age", "none"): users < 0}
    groups |= {Group.of("age", "one"): users == 0}
    scores = np.where(exposed, female, 0.5)
    results = [Guesses(users, female, scores, "gender", "F"), Successes("found", users, exposed)]
    found = figures(results, groups=groups)
    assert found["value"].to_dict() == {
        ("activity=high", "auc"): 1,
        ("activity=high", "found_pct"): 100,
        ("activity=low", "auc"): 0.5,
        ("activity=low", "found_pct"): 0,
        ("age=one", "found_pct"): 100,
        ("all", "auc"): 0.875,
        ("all", "found_pct"): 50,
        ("gender=F", "auc"): 0.875,
        ("gender=F", "found_pct"): 50,
    }
    never = found.loc["activity=low", "found_pct"]
    assert never["ci_high"] >= 100 * stats.binomtest(0, 200).proportion_ci().high
    assert never[["group_attribute", "member", "users"]].tolist() == ["activity", "low", 200]
    assert found.loc[("age=one", "found_pct"), ["ci_low", "small"]].tolist() == [0, True]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (0.7, "should return `Guesses` or `Successes`, not float"),
        (np.ones(3), "not ndarray"),
        (Guesses([0, 3], [1, 0], [1, 2]), "user numbers below 3"),
        (Guesses([0, 1], [1, 0], [1]), "`scores` should hold a number for each of the 2"),
        (Guesses([0, 1], ["F", "M"], [1, 2]), "`right_answers` should hold a number"),
        (Guesses([0, 1], [1, 2], [1, 2]), "only True and False"),
        (Guesses([0, 1], [1, 0], [1, np.nan]), "NaN"),
        (Successes("x", [0], [50]), "between 0 and 1"),
        ([Successes("x", [0], [1])] * 2, "same name"),
    ],
)
def test_a_wrong_result_gets_one_line(returned, message):
    with pytest.raises(UserError, match=message):
        checked_results(returned, 3)


@pytest.mark.slow
def test_planning_and_aggregating_import_no_classifier():
    code = (
        "import sys, noisyrec.attacks.names, noisyrec.analysis.statistics.attack_summary;"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "noisyrec.attacks.names" in loaded
    assert "sklearn" not in loaded
