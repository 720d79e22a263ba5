"""Which setting the report names, and what it says of it."""

import math

import pandas as pd
import pytest
from inprocess import run
from invented import USERS, Cell, both_kinds, results
from samples import orders

from noisyrec.report.choice import ANY, NO_PROOF, UNTRUSTED_SERVER, WHOLE_PROFILE, Choices
from noisyrec.report.questions import decision, privacy, studied
from noisyrec.report.study import Study

RR = "randomized-response"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(results(tmp_path_factory.mktemp("both"), both_kinds(), attacks=True))


@pytest.fixture
def among(tmp_path):
    return lambda *cells, **config: Study(results(tmp_path, [Cell(), *cells], seeds=[0], **config))


def option(study, need=ANY, tolerated=10):
    [choice] = Choices(study).values()
    return choice.option(need, tolerated)


def card(study, *wish):
    lines = decision.card(study, Choices(study), option(study, *wish).setting)
    return {topic: " ".join(text) for topic, text in lines.items()}


@pytest.mark.parametrize(
    ("need", "tolerated", "expected"),
    [
        (ANY, 2.6, f"EASE under {RR} at ε = 4"),
        (ANY, 10, f"EASE under {RR} at ε = 2"),
        (ANY, 20, "EASE under central-interaction at ε = 1"),
        (ANY, 40, "EASE under central-user at ε = 1"),  # The same epsilon, and it protects more.
        (ANY, 1e9, f"Pop-B under {RR} at ε = 0.5"),
        (WHOLE_PROFILE, 20, "EASE under central-user at ε = 10"),
        (UNTRUSTED_SERVER, 40, f"EASE under {RR} at ε = 2"),
        (NO_PROOF, 10, f"EASE under {RR} at ε = 2"),
    ],
)
def test_it_names_the_smallest_epsilon_of_the_needed_kind(study, need, tolerated, expected):
    assert option(study, need, tolerated).headline == f"Ship {expected}."


def test_unlike_guarantees_are_not_ranked_in_silence(study):
    assert "unlike guarantees" in option(study).reason
    assert "unlike" not in option(study, WHOLE_PROFILE, 20).reason


def test_the_least_loss_that_is_shown_is_enough(study):
    refused = option(study, ANY, 2.5)  # It loses 2.54%.
    assert refused.headline == "No setting with a proven guarantee loses so little recall."
    assert refused.reason.endswith(f"{RR} at ε = 4, which needs a tolerance of 2.6%.")
    assert option(study, NO_PROOF, 2.5).headline.startswith("If you can do without a proof, ship")


def test_the_cost_is_chosen_on_validation_rows_and_reported_on_test_rows(study):
    setting = option(study).setting
    # 7.2 for all, 15 more for a fifth and 4 more for a half: over the tolerance.
    change = study.figure(setting, "delta_mean_recall_pct")
    assert change.value == pytest.approx(-12.2, abs=0.3)
    loss = f"{-change.value:.1f}% (95%: {-change.high:.1f}% to {-change.low:.1f}%)"
    assert card(study)["Cost"].startswith(f"On the test rows it loses {loss}")
    assert "by the validation rows, where it loses 3.0%" in card(study)["Cost"]


def test_another_model_is_measured_from_the_best_one_and_said_to_be_impersonal(study):
    cost = card(study, ANY, 60)["Cost"]
    assert "it loses 58.0% (95%" in cost
    assert "of the recall of EASE, the best model without DP" in cost
    assert "Pop-B is not personalised" in cost
    assert "personalised" not in card(study)["Cost"]


def test_a_model_below_the_popularity_floor_is_said_to_be(among):
    cost = card(among(Cell("EASE", RR, 1, loss=70)))["Cost"]
    assert "most popular items gives 0.1000. Its recall is no higher" in cost


def test_a_private_model_that_fell_back_on_popularity_is_said_to_have(folder):
    orders().to_csv("orders.csv", index=False)
    ran = run(
        datasets=["shop"],
        sources={"shop": {"path": "orders.csv", "min_user_interactions": 5}},
        holdout={"test_users": 30},
        models=["EASE"],
        mechanisms=["central-user"],
        epsilons=[0.1],
    )
    study = Study(ran.folder)
    first, *_ = decision.in_plain_lines(study, Choices(study))
    assert "Central DP for a whole profile, with a proven ε = 0.1, δ = 1e-05" in first
    assert "every user gets the list of noisy popularity" in first
    assert "On shop, 30 users are tested." in list(studied.paragraphs(study))


def test_it_names_the_largest_loss_over_all_kinds_of_group(study):
    assert card(study)["Who pays most"].startswith("Users with niche tastes lose 24.")
    assert card(study)["Who pays most"].endswith("which is beyond chance.")


def test_a_group_that_fares_better_than_average_is_not_said_to_pay_most(among):
    people = USERS.drop(columns="activity").assign(gender="M")
    people.loc[1:100:5, "gender"] = "F"
    study = among(Cell("EASE", RR, 2, loss=2, more_for={"gender == 'F'": 80}), people=people)
    assert card(study)["Who pays most"].startswith("Not known, since each group")
    assert "Who pays most: not known" in list(decision.in_plain_lines(study, Choices(study)))[1]


def test_a_guarantee_says_whom_it_trusts_and_what_it_leaves_out(study):
    local, central = card(study), card(study, WHOLE_PROFILE, 20)
    assert "not a whole profile" in local["Guarantee"]
    assert "need not be trusted" in local["Guarantee"]
    assert "stored training rows only" in local["Not covered"]
    assert "proven ε = 10, δ = 1e-05" in central["Guarantee"]
    assert "has to be trusted" in central["Guarantee"]
    for words in ("preprocessing", "the catalogue", "choosing a setting", "seed is known"):
        assert words in local["Not covered"]
        assert words in central["Not covered"]


def test_the_terminal_gets_three_lines(study):
    first, second, third = decision.in_plain_lines(study, Choices(study))
    assert f"Ship EASE under {RR} at ε = 2. Local DP for one interaction" in first
    assert "Who pays most: users with niche tastes lose 24." in second
    assert "guessing gender: AUC 0.65" in third


def test_several_datasets_fit_in_three_lines_whatever_their_names(among):
    study = among(Cell("EASE", RR, 1), datasets=["a\nb\x1b[2J", "c", "d", "e"])
    first, _, last = decision.in_plain_lines(study, Choices(study))
    assert first.startswith("a b [2J, for a loss of up to 10%: Ship EASE")
    assert last == "The report has 2 more decisions."


def test_without_a_proof_the_worst_audit_decides_and_nothing_is_called_private(among):
    study = among(
        Cell("EASE", "one-bit", 1, loss=5, audited=6),
        Cell("EASE", "mine:leaky", 0.1, audited=7),
        Cell("EASE", "mine:half", 1, audited=1.91, no_finite_epsilon=True),
    )
    chosen = option(study)
    assert chosen.setting.mechanism == "one-bit"
    assert chosen.headline.startswith("No setting here has a proven guarantee.")
    text = " ".join([chosen.headline, chosen.reason, *card(study).values()])
    assert "its ε at 6.00 or more" in text
    assert "private" not in text
    assert "one-bit drops some" in " ".join(studied.paragraphs(study))
    [failure] = privacy.section(study, Choices(study)).sentences
    assert "no finite ε was found for mine:half at ε = 1" in failure
    assert "Add central-user" in option(study, WHOLE_PROFILE).reason


def test_a_proof_that_the_audit_refutes_is_none(among):
    study = among(
        Cell("EASE", RR, 12, audited=9, no_finite_epsilon=True),
        Cell("EASE", RR, 1, audited=1.3),
        Cell("EASE", "central-user", 0.1, audited=0.15),
    )
    assert option(study).headline == f"Ship EASE under {RR} at ε = 12."
    assert option(study, NO_PROOF).setting.epsilon == 12
    [failure] = privacy.section(study, Choices(study)).sentences
    assert "central-user at ε = 0.1 (0.15)" in failure


def test_a_crumb_of_unspent_budget_decides_nothing(among):
    frugal = Cell("iALS", "central-user", 1, loss=9, spent_share=0.995)
    study = among(Cell("iALS"), frugal, Cell("EASE", "central-user", 1, loss=2))
    assert option(study).headline == "Ship EASE under central-user at ε = 1."


def test_if_every_setting_fails_the_audit_none_is_shipped(among):
    cells = [Cell("EASE", "one-bit", one, loss=8 / one, no_finite_epsilon=True) for one in (4, 1)]
    study = among(*cells)
    for wish in ((ANY, 0), (ANY, 10), (NO_PROOF, 10)):
        assert option(study, *wish).headline.startswith("Ship none of these")
    assert [option(study, ANY, loss).setting.epsilon for loss in (5, 10)] == [4, 1]
    assert "found no finite ε" in card(study)["Guarantee"]


def test_a_setting_that_is_neither_proven_nor_audited_comes_last(among):
    study = among(
        Cell("EASE", "one-bit", 0.1, audited=math.nan), Cell("EASE", RR, 4, 5, audited=math.nan)
    )
    assert option(study, NO_PROOF).setting.mechanism == RR
    assert "not audited" in card(study, NO_PROOF, 1)["Guarantee"]


def test_the_test_rows_never_choose(among):
    study = among(Cell("EASE", RR, 1))
    summary = pd.read_parquet(file := study.folder / "summary.parquet")
    summary[summary["metric"] != "valid_recall"].to_parquet(file)
    assert (option(study).chosen, option(study).headline) == (False, "No setting can be chosen.")
