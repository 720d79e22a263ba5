"""The verdict, the ladder, the forecast and the next step never contradict one another."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import N_USERS, Planted, closing_text, decided_again, like_the_first_study, results

from noisyrec.analysis.decision.rule import Wishes
from noisyrec.analysis.decision.searches import Search
from noisyrec.config.release import Allowance
from noisyrec.report import page
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.next_steps import SET
from noisyrec.report.questions import accuracy, items_shown
from noisyrec.report.story import rung_figures, tell, topics
from noisyrec.report.terminal import plain_lines

USER = "central-user"
# A mechanism, its epsilon, and so many times the users.
SETTINGS = [(USER, epsilon, more) for epsilon in (0.5, 2.34, 10) for more in (1, 10)]
SETTINGS += [("distributed-user", 1, 1), ("distributed-user", 4, 1), ("central-interaction", 1, 1)]
SETTINGS += [("randomized-response", 4, 1), ("one-bit", 1, 1)]
POPULARITY_LOSS = 68


@pytest.fixture
def invent(tmp_path):
    def invent(cells, **config):
        [choice] = DecidedStudy(results(tmp_path, cells, seeds=[0], **config)).choices.values()
        return choice

    return invent


def told(choice, **wishes):
    return tell(choice, replace(choice.wishes, **wishes))


def made_up(random):
    """Losses that mostly fall with the noise, and are sometimes jagged or the wrong way round."""
    limit, size, jag = (random.choice(row) for row in ([0, 4, 15], [8, 30], [0, 0.5, 0.5, 8]))
    cells = [Planted("iALS"), Planted("Hybrid", loss=limit + 0.01)]
    for at in np.flatnonzero(random.random(len(SETTINGS)) < 0.7):
        mechanism, epsilon, more = SETTINGS[at]
        loss = min(limit + size / (epsilon * more) ** 0.7 + abs(random.normal(0, jag)), 90)
        own = {"more_users": more, "validation_noise": 0.02}
        cells.append(Planted("Hybrid", mechanism, epsilon, loss + random.normal(), loss, **own))
    cells.append(Planted("Hybrid", USER, 3, loss=90 * random.random()))
    cells.append(replace(cells[-1], loss=cells[-1].loss - 1, reranker="xquad", reranker_weight=0.5))
    return cells + [Planted("History", loss=80 * random.random())] * int(random.integers(2))


def could_ship(cell, cells, choice, wishes):
    """The rule again, from the planted figures. Only the test rows' noise is left to the study."""
    [option] = [one for one in choice.options.values() if one.setting[2:] == keys(cell)] or [None]
    loss = cell.loss if cell.validation_loss is None else cell.validation_loss
    total = wishes.max_epsilon if wishes.total_epsilon is None else wishes.total_epsilon
    most = min(wishes.max_epsilon, Allowance(total, planned=wishes.planned).each_epsilon)
    if not option or cell.mechanism == "one-bit" or cell.reranker != "none":
        return False
    free = [one.loss for one in cells if one.model == "History" and one is not cell]
    if loss >= min([POPULARITY_LOSS, *free]):
        assert option.objection
    return (
        not option.objection
        and math.ceil(round(10 * loss, 6)) / 10 <= wishes.tolerated_loss_pct
        and option.user_epsilon <= most
        and (wishes.trust_server or not cell.mechanism.startswith("central"))
    )


def keys(cell):
    return cell.model, cell.mechanism, cell.epsilon, cell.reranker, cell.reranker_weight


def check_verdict(story, cells, choice, wishes):
    able = [keys(one) for one in cells if could_ship(one, cells, choice, wishes)]
    levels = {one.setting[2:]: one.user_epsilon for one in choice.options.values()}
    marked = [option for option, standing in story.rungs if standing == "ship"]
    assert story.headline.startswith("Ship none") == (not able)
    assert marked == ([story.decision.option] if able else [])
    if able:
        assert marked[0].setting[2:] in able
        assert marked[0].user_epsilon == min(map(levels.get, able))
        assert choice.name(marked[0].setting) in story.headline
    for option, standing in story.rungs:
        shown = rung_figures(option, wishes)["Validation loss"]
        if standing in ("ship", "loses too much"):
            is_within = float(shown.partition("%")[0]) <= wishes.tolerated_loss_pct
            assert is_within == (standing == "ship")
        if option is story.decision.option and option.valid_loss_pct.value > 0:
            assert shown in story.reason


def check_forecast(story, choice, wishes):
    for sentences in story.forecast:
        if not (named := re.search(rf"{USER} at ε = (\d+(\.\d+)?)", sentences)):
            continue
        assert wishes.trust_server
        assert float(named[1]) <= wishes.ceiling
        [curve] = [one for one in choice.all_curves if one.has_forecast]
        enough = [
            N_USERS * point.more_users
            for point in curve.points
            if point.epsilon == float(named[1]) and point.is_enough(wishes.tolerated_loss_pct)
        ]
        counts = [
            int(one.replace(",", "")) for one in re.findall(r"[\d,]+(?= and| users)", sentences)
        ]
        assert sentences.startswith("Today's") == (N_USERS in enough)
        if sentences.startswith("Today's"):
            assert story.decision.verdict == "ship"
        elif sentences.startswith("By the forecast"):
            assert not curve.reversals
            assert N_USERS <= counts[0] < min(enough, default=math.inf)
            assert counts[-1] <= min(enough, default=math.inf)
        else:
            assert not counts
            assert curve.reversals or not enough


def check_steps(story, choice, wishes):
    assert story.steps
    for step in story.steps:
        typed = " ".join(text for _, text in step.lines)
        if "noisyrec release" in typed:
            assert story.decision.verdict == "ship"
            assert story.decision.option.releasable == ("--model" not in typed)
        if step.text.startswith("Wait"):
            assert step.text.removeprefix("Wait for more users. ") in story.forecast[0]
        if promised := step.text.partition("That ships ")[2]:
            changes = [
                yaml.safe_load(text).popitem()[1] for label, text in step.lines if label == SET
            ]
            after = choice.decide(
                replace(wishes, **{k: v for one in changes for k, v in one.items()})
            )
            assert (after.verdict, f"{choice.name(after.option.setting)}.") == ("ship", promised)


def on_page(variants, wishes):
    """What the page's script looks up."""
    [regions] = variants.table["datasets"]
    *_, numbers = (
        parts
        for trust, epsilon, parts, loss in regions
        if trust == wishes.trust_server
        and epsilon <= wishes.max_epsilon
        and loss <= wishes.tolerated_loss_pct
    )
    return [variants.of()[number] for number in numbers]


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.sampled_from([{}, {"planned": 12}, {"planned": 3, "total_epsilon": 5}, {}]),
)
def test_no_part_of_a_story_contradicts_another(tmp_path_factory, seed, release):
    random = np.random.default_rng(seed)
    cells, folder = made_up(random), tmp_path_factory.mktemp("any")
    report = {"tolerated_loss_pct": int(random.integers(30)), "trust_server": seed % 3 > 0}
    study = DecidedStudy(results(folder, cells, seeds=[0], release=release, report=report))
    [choice], variants = study.choices.values(), page.Variants(study)
    edges = [0, 100, *(one.needed_tolerance for one in choice.options.values())]
    others = [
        replace(
            choice.wishes,
            tolerated_loss_pct=max(float(random.choice(edges) + random.choice([0, -0.05, 3])), 0),
            max_epsilon=float(random.choice([0, 1, 2.34, 4, 10, 1e4, 30 * random.random()])),
            trust_server=bool(random.random() < 0.7),
        )
        for _ in range(80)
    ]
    for wishes in [choice.wishes, *others]:
        story = tell(choice, wishes)
        check_verdict(story, cells, choice, wishes)
        check_forecast(story, choice, wishes)
        check_steps(story, choice, wishes)
        if wishes != choice.wishes:
            assert on_page(variants, wishes) == list(page.parts_of(choice, story))

    story, text = tell(choice, choice.wishes), closing_text(folder)
    assert variants.table["opening"] == list(range(len(list(page.parts_of(choice, story)))))
    assert study.table("decision")["verdict"].item() == story.decision.verdict
    for sentence in (
        story.headline,
        story.reason,
        *story.remarks,
        *(one.text for one in story.steps),
    ):
        assert sentence in text
    assert text.count("(ship)") == (story.decision.verdict == "ship")


def test_each_planned_release_is_judged_at_its_share(invent):
    share = Planted("Hybrid", USER, 2.34, loss=17)
    choice = invent([*like_the_first_study(), share], release={"planned": 12})
    story = told(choice)
    assert (story.decision.verdict, story.decision.option.user_epsilon) == ("none", 2.34)
    assert story.rungs[2][1] == "protects too little over 12 releases"
    assert rung_figures(story.decision.option, choice.wishes)["ε of 12 releases"] == "10"
    assert "ε of up to 2.34 for each of 12 releases" in closing_text(choice.study.folder)
    assert told(choice, tolerated_loss_pct=17).headline == f"Ship Hybrid under {USER} at ε = 2.34."
    # At ε = 4, four releases fit into 10 and five do not.
    assert Allowance(10, planned=5).each_epsilon < 4 <= Allowance(10, planned=4).each_epsilon
    [choice] = DecidedStudy(
        decided_again(choice.study.folder, report={"tolerated_loss_pct": 15})
    ).choices.values()
    assert (SET, "release: {planned: 4}") in [
        one.lines[0] for one in told(choice).steps if one.lines
    ]


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 1, 2.34, 2.345, 14.52, 404, 1234])
@pytest.mark.parametrize("planned", [2, 12, 500])
def test_the_total_for_an_epsilon_is_the_least_that_a_release_accepts(epsilon, planned):
    total = Wishes(10, 10, True, planned).total_for(epsilon)
    less, enough = (
        Allowance(one, planned=planned).each_epsilon for one in (total * 0.999999, total)
    )
    assert less < epsilon <= enough


def test_a_budget_is_not_spent_on_what_a_free_model_gives(invent):
    cells = [Planted("Hybrid"), Planted("History", loss=12), Planted("Hybrid", USER, 1, loss=12.5)]
    lucky = Planted("Hybrid", USER, 4, loss=13, validation_loss=9)
    choice = invent([*cells, lucky])
    story, no_better = told(choice), "is no better than History, which costs no privacy"
    assert [standing for _, standing in story.rungs] == ["loses too much", no_better, no_better]
    assert told(choice, tolerated_loss_pct=50).headline == "Ship History, which needs no noise."


def test_a_free_model_that_is_the_best_of_all_is_not_compared_with_itself(invent):
    choice = invent([Planted("History"), Planted(loss=20), Planted("EASE", USER, 1, loss=30)])
    story = told(choice)
    assert story.reason.endswith("No model does better on the validation rows, even without DP.")
    cost = topics(choice, story.decision.option)["Cost"]
    assert re.fullmatch(
        r"Recall is 0\.\d+; showing everyone the most popular items gives 0.1000.", cost
    )
    assert not items_shown.section(choice.study).answers(choice.study, [choice.reference])


@pytest.mark.parametrize("free_loss", [5, 50])
def test_a_study_without_a_proof_ends_with_its_findings_beside_a_free_model(invent, free_loss):
    cells = [Planted(), Planted("EASE", "one-bit", 1, loss=20), Planted("History", loss=free_loss)]
    study = invent(cells).study
    lines = plain_lines(study, [accuracy.section(study)])
    assert ("Ship History" in lines[0]) == (free_loss == 5)
    assert "Ship none" not in " ".join(lines)
    assert re.search(r"one-bit changes EASE's recall by -(19|20)\.\d% at ε = 1.$", lines[-1])


def test_one_list_for_everyone_ships_only_if_it_clearly_beats_popularity(invent):
    trending = [Planted("Trending", USER, 4, loss=2), Planted("Trending", USER, 1, loss=66)]
    choice = invent([Planted("Trending"), *trending])
    assert told(choice, tolerated_loss_pct=100).headline == f"Ship Trending under {USER} at ε = 4."


def test_a_reranker_is_picked_only_for_a_goal_that_its_model_misses(invent):
    # The gap is a hundredth of the loss, less a fifth of the weight.
    plain = Planted("EASE", USER, 1, loss=8)
    reranked = replace(plain, loss=7.9, reranker="xquad", reranker_weight=0.3)
    choice = invent([Planted(), plain, reranked])
    for goal, picked in ((None, "none"), (0.1, "none"), (0.05, "xquad")):
        folder = decided_again(choice.study.folder, report={"max_popularity_gap": goal})
        [row] = DecidedStudy(folder).table("decision").to_dict("records")
        assert (row["verdict"], row["reranker"]) == ("ship", picked)
        assert row["releasable"] == (picked == "none")
    [choice] = DecidedStudy(folder).choices.values()
    story = told(choice)
    said = topics(choice, story.decision.option)["Popularity bias"]
    assert said.endswith("is 0.019, and your goal is at most 0.05. Without re-ranking it is 0.080.")
    assert story.steps[0].lines[0][1].endswith("--model EASE --epsilon 1")
    text = closing_text(decided_again(folder, report={"max_popularity_gap": 0.01}))
    assert "misses the goal on popularity bias" in text
    assert "report: {max_popularity_gap: 0.02}" in text


def test_at_one_level_the_setting_that_can_be_released_wins(invent):
    cells = [
        Planted("MultVAE"),
        Planted("MultVAE", USER, 4, loss=5),
        Planted("MultVAE", USER, 1, 15),
    ]
    choice = invent([*cells, Planted(), Planted("EASE", USER, 4, loss=8)])
    assert told(choice).headline == f"Ship EASE under {USER} at ε = 4."
    [step] = told(choice, tolerated_loss_pct=20).steps
    assert step.text.startswith("A release cannot build this setting")
    assert step.lines[0][1].endswith("--model EASE --epsilon 4")


@pytest.mark.parametrize(
    ("faintest", "tolerated", "bound", "limit"),
    [
        (4, 5, "about", 3.2),
        (4, 3.5, "more than", 3.2),
        (4, 3, "never", 3.2),
        (7.5, 5, "never", 7.5),
    ],
)
def test_the_forecast_names_no_users_below_the_models_own_limit(
    invent, faintest, tolerated, bound, limit
):
    cells = like_the_first_study()[:7]
    cells[5].loss = faintest
    choice = invent(cells, report={"tolerated_loss_pct": tolerated})
    row = choice.study.table("forecast").iloc[-1]
    assert (row["bound"], row["model_limit_pct"]) == (bound, pytest.approx(limit))
    assert row.isna()["users_needed"] == (bound == "never")
    parts = f"9.2%, more users can remove up to {9.2 - limit:.1f} points. The other {limit} are"
    assert parts in told(choice).forecast[0]


@pytest.mark.parametrize(
    ("noise", "test_users", "reason"),
    [(0, 5, "It has 5 test users"), (1, N_USERS, "validation recall is known only to lie between")],
)
def test_too_little_data_is_a_verdict_of_its_own(invent, noise, test_users, reason):
    cells = [Planted(validation_noise=noise), Planted("EASE", USER, 1)]
    choice = invent(cells, test_users=test_users, report={"tolerated_loss_pct": 100})
    assert choice.study.table("decision")["verdict"].item() == "too little data"
    first, *steps = closing_text(choice.study.folder).splitlines()
    assert "There is too little data to decide." in first
    assert reason in first
    assert steps[0].startswith("Next: Export the rows of more users")


@pytest.mark.parametrize(
    ("state", "status", "sentence"),
    [
        ({}, "unfinished", "is unfinished"),
        ({"finished": True, "found": 4}, "unfinished", "is unfinished"),
        ({"finished": True, "found": 10}, "ran out", "The search ran out of values"),
    ],
)
def test_only_a_search_that_closed_in_names_the_smallest_epsilon(invent, state, status, sentence):
    search = Search("shop", "holdout", "Hybrid", USER, 10, 10, [4], **state)
    choice = invent(like_the_first_study()[:5], searches=[search])
    assert choice.study.table("search")["status"].item() == status
    [remark] = told(choice).remarks
    assert sentence in remark
    assert "smallest" not in remark
