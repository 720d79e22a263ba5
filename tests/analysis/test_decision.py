"""Which setting is shipped, and what is said of it."""

import math
import re
from dataclasses import replace

import pandas as pd
import pytest
from inprocess import run
from invented import USERS, Planted, both_kinds, closing_text, results
from samples import SHOP, orders, two_tastes

from noisyrec.analysis.decision.option_tables import decision_tables
from noisyrec.analysis.decision.rule import (
    LARGE_DELTA,
    NO_PROOF,
    NOT_BETTER,
    Wishes,
    decide,
    ladder,
)
from noisyrec.analysis.results.keys import Group
from noisyrec.report import story
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.questions import privacy, studied

RR, USER = "randomized-response", "central-user"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return DecidedStudy(results(tmp_path_factory.mktemp("both"), both_kinds(), attacks=True))


@pytest.fixture
def among(tmp_path):
    return lambda *cells, **config: DecidedStudy(
        results(tmp_path, [Planted(), *cells], seeds=[0], **config)
    )


def choice_of(study):
    [choice] = study.choices.values()
    return choice


def decided(study, loss=10, epsilon=10, trust=True):
    return choice_of(study).decide(Wishes(loss, epsilon, trust))


def said(study, loss=10, epsilon=10, trust=True):
    wishes = Wishes(loss, epsilon, trust)
    told = story.tell(choice_of(study), wishes)
    return f"{told.headline} {told.reason}"


def card(study, *wishes):
    return story.topics(choice_of(study), decided(study, *wishes).option)


def text_of(study):
    return closing_text(study.folder).splitlines()


@pytest.mark.parametrize(
    ("wishes", "verdict", "expected"),
    [
        ((10, 10, True), "ship", f"EASE under {USER} at ε = 10"),
        ((5, 10, True), "none", f"EASE under {USER} at ε = 10"),
        ((20, 10, True), "ship", f"EASE under {USER} at ε = 10"),
        ((40, 10, True), "ship", f"EASE under {USER} at ε = 1"),
        ((100, 1e9, True), "ship", f"EASE under {USER} at ε = 1"),
        ((10, 9, True), "none", f"EASE under {USER} at ε = 1"),
        ((5, 1000, True), "ship", f"EASE under {RR} at ε = 2"),
        (
            (100, 1000, False),
            "ship",
            f"EASE under {RR} at ε = 2",
        ),  # Smaller ones lose to popularity.
        ((100, 10, False), "none", "None"),
        ((100, 0.5, True), "none", "None"),
    ],
)
def test_the_smallest_epsilon_for_a_whole_user_wins(study, wishes, verdict, expected):
    found = decided(study, *wishes)
    assert (found.verdict, str(found.option and found.option.setting)) == (verdict, expected)


def test_the_decision_is_a_stored_table(study):
    [row] = study.table("decision").to_dict("records")
    keys = "verdict model mechanism epsilon reranker user_epsilon reference who_pays".split()
    assert [row[key] for key in keys] == ["ship", "EASE", USER, 10, "none", 10, "EASE", "U_low"]
    # 6 for all, 15 more for a fifth and 4 more for a half.
    assert row["loss_pct"] == row["dp_loss_pct"] == pytest.approx(11, abs=0.3)


def test_the_least_loss_that_is_shown_is_enough(study):
    assert said(study, 5.5).startswith("Ship none of these settings.")  # It loses 5.54%.
    assert f"nearest is EASE under {USER} at ε = 10" in said(study, 5.5)
    assert "it loses 5.6% (95%" in said(study, 5.5)
    assert said(study, 5.55).startswith("Ship none")
    assert said(study, 5.6).endswith("On the test rows it loses more than you tolerate.")
    assert said(study, 20).endswith("of the recall.")


def test_a_choice_within_the_noise_of_the_tolerance_is_said_to_be(study):
    choice, option = choice_of(study), decided(study).option
    noisy = replace(option, valid_loss_pct=option.loss_pct._make([12, 9, 15]))
    for tolerated, doubted in ((8, False), (10, True), (13, True), (16, False)):
        wishes = Wishes(tolerated, 10, True)
        _, reason = story.verdict(choice, decide([noisy], wishes), wishes)
        assert ("within the noise" in reason) == doubted


def test_ship_none_says_why_nothing_competes(study, among):
    assert said(study, 100, 0.5).endswith("the strongest has ε = 1 for one.")
    assert said(study, 100, 100, False).endswith(f"protects enough {NOT_BETTER}.")
    assert said(among(Planted("EASE", USER, 1)), trust=False).endswith("needs a trusted server.")
    unproven = among(
        Planted("EASE", "one-bit", 1), Planted("EASE", "mine:half", 1, no_finite_epsilon=True)
    )
    assert "No setting here has a proven guarantee." in said(unproven, 100, 1e9)
    [row] = unproven.table("decision").to_dict("records")
    assert (row["verdict"], row["reference"]) == ("none", "EASE")
    assert pd.isna([row["model"], row["user_epsilon"], row["who_pays"]]).all()
    [failure] = privacy.section(unproven).sentences
    assert "no finite ε was found for mine:half at ε = 1" in failure


def test_the_ladder_has_the_best_setting_of_each_level(study):
    rungs = ladder(choice_of(study).options.values())
    assert [one.user_epsilon for one in rungs] == pytest.approx(
        [1, 10, 14.43, 42.3, 100, 200, 400, math.inf], rel=0.1
    )
    assert (rungs[5].setting.model, rungs[-1].objection) == ("EASE", NO_PROOF)
    lines = [" ".join(line.split()) for line in text_of(study)]
    assert f"10 37.3% 5.6% (95%: 5.5% to 5.5%) EASE under {USER} at ε = 10 (ship)" in lines
    assert (
        f"400 100% 2.6% (95%: 2.5% to 2.5%) EASE under {RR} at ε = 4 (protects too little)" in lines
    )


def test_the_cost_of_dp_stands_apart_from_that_of_the_model(among):
    niche = {"popularity_group == 'U_low'": 25}
    weaker = [
        Planted("iALS", loss=5, more_for=niche),
        Planted("iALS", USER, 1, loss=7, more_for=niche),
    ]
    study = among(*weaker)
    [row] = study.table("decision").to_dict("records")
    losses = [row[f"{name}loss_pct"] for name in ("", "model_", "dp_")]
    assert losses == pytest.approx([12, 10, 2.2], abs=0.4)
    assert pd.isna(row["who_pays"])  # The niche users lose by the change of model.
    assert "of the recall of EASE, the best model without DP" in card(study)["Cost"]
    split = f"iALS costs {losses[1]:.1f}% even without DP. With DP, it then loses 2."
    assert split in card(study)["Cost"]


def test_a_model_that_is_better_with_dp_is_said_to_gain(among):
    study = among(Planted("iALS", loss=10), Planted("iALS", USER, 1, loss=5))
    assert "With DP, it then gains 5." in card(study)["Cost"]


def test_it_names_the_largest_loss_over_all_kinds_of_group(study):
    assert card(study)["Who pays"].startswith("DP costs users with niche tastes ")
    assert decided(study).option.who_pays_loss_pct.value == pytest.approx(6 + 15 + 2, abs=0.3)


def test_a_group_that_fares_better_than_average_is_not_said_to_pay(among):
    people = USERS.drop(columns="activity").assign(gender="M")
    people.loc[1:100:5, "gender"] = "F"
    study = among(Planted("EASE", USER, 2, loss=2, more_for={"gender == 'F'": 80}), people=people)
    assert card(study)["Who pays"].startswith("No group that is large enough")


def test_the_card_says_what_leaks_from_where_beside_no_dp(study):
    local, central = card(study, 5, 1000), card(study)
    assert "For a whole user with 100 items, that is ε = 200" in local["Guarantee"]
    assert "need not be trusted" in local["Guarantee"]
    assert "may spot nearly all of those people" in local["What leaks"]
    assert "stored rows, succeeds for 65.0%, against 80.0%" in local["Measured attacks"]
    assert "proven ε = 10 and δ = 1e-05" in central["Guarantee"]
    assert "has to be trusted" in central["Guarantee"]
    assert "spots at most 37.3% of those people" in central["What leaks"]
    assert central["What leaks"] == " ".join(
        study.guarantee(decided(study).option.setting).what_leaks
    )
    assert not re.search("AUC|DP|rows", local["What leaks"] + central["What leaks"])
    assert "list, has an AUC of 0.75, against 0.80 without" in central["Measured attacks"]
    assert central["Measured attacks"].endswith("succeeds for 80.0%, as without DP.")
    for words in ("preprocessing", "the catalogue", "choosing a setting", "seed is known"):
        assert words in local["Not covered"]
        assert words in central["Not covered"]


def test_each_dataset_has_its_lines_whatever_its_name(among):
    lines = text_of(among(Planted("EASE", USER, 1), datasets=["a\nb\x1b[2J", "c"]))
    assert lines[0].startswith("a b [2J, judged on a random share of each user's interactions")
    assert "(holdout), for a loss of up to 10% and a whole-user ε of up to 10: Ship" in lines[0]
    assert lines[lines.index("") + 1].startswith("c, judged on")


def test_a_crumb_of_unspent_budget_decides_nothing_and_a_large_delta_is_not_shipped(among):
    frugal = Planted("iALS", USER, 1, loss=9, spent_share=0.995)
    study = among(
        Planted("iALS"),
        frugal,
        Planted("EASE", USER, 1, loss=2),
        Planted("EASE", USER, 0.5, delta=0.1),
    )
    assert said(study).startswith(f"Ship EASE under {USER} at ε = 1.")
    assert [*choice_of(study).options.values()][-1].objection == LARGE_DELTA


def test_the_test_rows_never_choose(among):
    study = among(Planted("EASE", USER, 1))
    summary = pd.read_parquet(file := study.folder / "summary.parquet")
    summary[summary["metric"] != "valid_recall"].to_parquet(file)
    [row] = decision_tables(DecidedStudy(study.folder))["decision"].to_dict("records")
    assert (row["verdict"], pd.isna(row["model"])) == ("too little data", True)


def test_a_private_model_that_fell_back_on_popularity_is_not_shipped(folder):
    users, items = two_tastes(150)[0].nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)
    ran = run(
        **SHOP,
        protocols=["holdout", "new-users"],
        holdout={"test_users": 40},
        new_users={"test": 0.3, "valid": 0.2},
        models=["EASE"],
        mechanisms=[USER],
        epsilons=[0.01],
        report={"tolerated_loss_pct": 100},
    )
    study = DecidedStudy(ran.folder)
    assert set(ran.table("options")["objection"]) == {NOT_BETTER}
    assert "On shop, holdout, 40 users are tested." in list(studied.paragraphs(study))
    for choice in study.choices.values():  # Each protocol has the notice once: its own.
        note = story.topics(choice, *choice.options.values())["Note"]
        assert note.count("every user gets the list of noisy popularity") == 1


@pytest.mark.parametrize("split", ["folds", "ready-made"])
def test_a_model_that_needs_no_validation_rows_competes_to_be_the_reference(folder, split):
    for name, part in zip(("train", "test"), two_tastes(300, 60), strict=True):
        pd.DataFrame(dict(zip(("user", "item"), part.nonzero(), strict=True))).to_csv(
            f"{name}.csv", index=False
        )
    found = run(
        datasets=["shop"],
        sources={"shop": {"train": "train.csv", "test": "test.csv"}},
        protocols=["user-folds" if split == "folds" else "holdout"],
        user_folds={"folds": 2},
        models=["EASE", "iALS"],
        mechanisms=[{USER: {"models": ["EASE"]}}],
        epsilons=[10],
        hyperparameters={"EASE": {"max_items": 10}, "iALS": {"embedding_size": 2, "reg_weight": 1}},
    )
    assert found.table("decision")["reference"].item() == "iALS"


def test_an_attribute_is_not_taken_for_another_datasets_that_has_its_name_behind_a_prefix(shop):
    users = orders()[["user"]].drop_duplicates()
    for name in ("age", "user_age"):
        users.assign(**{name: ["young", "old"] * 20}).to_csv(f"{name}.csv", index=False)
    sources = {name: {"path": "orders.csv", "users": f"{name}.csv"} for name in ("age", "user_age")}
    found = run(datasets=list(sources), sources=sources, models=["Pop-B"])
    assert (
        DecidedStudy(found.folder).comparisons["age", "holdout"].sizes[Group.of("age", "old")] == 20
    )


def test_many_lost_users_get_a_warning_and_light_ones_stay(shop):
    rows = orders().drop(columns="rating")
    sizes = rows["user"].map({user: 2 + at for at, user in enumerate(rows["user"].unique())})
    rows[rows.groupby("user").cumcount() < sizes].to_csv("orders.csv", index=False)

    def account(**filters):
        sources = {"shop": {"path": "orders.csv", **filters}}
        found = run("preprocess", datasets=["shop"], sources=sources, models=["Pop-B"])
        return found.stored("preprocess", "row_counts.json")

    assert (account()["users"], account()["warning"]) == (39, "")
    assert account(min_user_interactions=10)["warning"] == ""
    assert account(min_user_interactions=11)["warning"].startswith("9 of the 40 users are left out")
    gone = {"user": list(rows["user"].unique()[5:15])}
    assert "10 have only rows that are left out" in account(drop=gone)["warning"]
