"""What to do after a verdict, with the config lines and the command."""

import math
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from noisyrec.analysis.decision import rule
from noisyrec.analysis.decision.curves import ABOUT, users_needed
from noisyrec.analysis.decision.option_tables import MIN_TEST_USERS
from noisyrec.analysis.decision.rule import SHIP, Decision, Option, Wishes
from noisyrec.analysis.decision.search_steps import LEAST_EPSILON, NARROW, NONE_ENOUGH
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.report.choice import Choice
from noisyrec.report.questions import outlook

# What a line of a step is for. The terminal completes the commands that follow `RUN`.
RUN, SET = "Run", "Set in the config"
ADD_MECHANISM, ADD_TO_SOURCE = "Add under mechanisms", "Add to this dataset under sources"
_RUN, _SEARCH = (RUN, "noisyrec run"), (RUN, "noisyrec search")
# The model that is made for DP, and the most remedies that are shown before a wish is given up.
_BEST_MODEL, MAX_REMEDIES = "Hybrid", 3


class Step(NamedTuple):
    """One thing that a reader can do next."""

    text: str
    # Each has a label from above, and what to type.
    lines: tuple[tuple[str, str], ...] = ()


_MORE_DATA = Step("Export the rows of more users into the same file: these are too few.", (_RUN,))


def next_steps(choice: Choice, decision: Decision, wishes: Wishes) -> list[Step]:
    """Return one or more alternatives, starting with the one that promises most."""
    if decision.verdict == rule.TOO_LITTLE_DATA:
        return [*_narrower_intervals(choice), _MORE_DATA]
    if decision.verdict == SHIP and decision.option:
        return [_release(choice, decision.option, wishes)]
    remedies = [
        *_lifted_objections(choice, wishes),
        *_another_model(choice, wishes),
        *_search(choice, decision, wishes),
        *_items_file(choice),
        *_fewer_releases(choice, wishes),
        *_more_users(choice, decision, wishes),
    ]
    return [*remedies[:MAX_REMEDIES], *_lesser_wishes(choice, decision, wishes)] or [_MORE_DATA]


def _release(choice: Choice, pick: Option, wishes: Wishes) -> Step:
    """Return the pick's release, or else the nearest thing that `noisyrec release` can build."""
    if pick.releasable:
        text = "Release it, since a study's own models are not for shipping."
        if pick.setting.private and not pick.trusts_server:
            text += " A release is trained on one machine, which sees the true rows."
        return Step(text, (_release_command(choice),))
    if (plain := choice.options[pick.setting.plain]).releasable:
        text = "A release does not re-rank. Release its model, and re-rank in your own service."
        return Step(text, (_release_command(choice, plain),))
    cannot = "A release cannot build this setting, so you would have to build it yourself."
    other = rule.decide([one for one in choice.options.values() if one.releasable], wishes)
    if other.verdict == SHIP and other.option:
        text = (
            f"{cannot} It can build {choice.name(other.option.setting)}, which meets your wishes."
        )
        return Step(text, (_release_command(choice, other.option),))
    instead = [*_another_model(choice, wishes), *_search(choice, other, wishes)]
    if other.option:
        name, loss = choice.name(other.option.setting), other.option.needed_tolerance
        text = f"The nearest that it can build is {name}, which loses {loss:.1f}%."
        instead.append(Step(text, (_release_command(choice, other.option),)))
    return Step(f"{cannot} {instead[0].text}", instead[0].lines) if instead else Step(cannot)


def _release_command(choice: Choice, by_hand: Option | None = None) -> tuple[str, str]:
    places, (dataset, protocol) = list(choice.study.places), choice.place
    words = ["noisyrec", "release", "--to", "FOLDER", "--first"]
    words += [f"--dataset={dataset}"] * (len({name for name, _ in places}) > 1)
    words += [f"--protocol={protocol}"] * (protocol != choice.study.config["protocols"][0])
    if by_hand:
        words += ["--model", by_hand.setting.model]
        words += ["--epsilon", f"{by_hand.user_epsilon:.9g}"] * by_hand.setting.private
    return RUN, shlex.join(words)


def _lifted_objections(choice: Choice, wishes: Wishes) -> Iterator[Step]:
    """Yield the changes that let settings compete which protect enough, and are ruled out."""
    allowed = [one for one in choice.trusted(wishes) if one.user_epsilon <= wishes.ceiling]
    if any(one.objection == rule.LARGE_DELTA for one in allowed):
        yield Step("Leave δ to the study, which picks a safe one.", ((SET, "delta: null"), _RUN))
    gaps = [choice.gap(one.setting) for one in allowed if one.objection == rule.MISSES_GOAL]
    if gaps and not choice.study.config.get("rerankers"):
        lines = (SET, "rerankers: {calibrated: [0.5, 0.9]}"), _RUN
        yield Step("Try a re-ranker, which narrows the gap in popularity bias.", lines)
    if known := [math.ceil(100 * gap) / 100 for gap in gaps if not math.isnan(gap)]:
        lines = (SET, f"report: {{max_popularity_gap: {min(known):g}}}"), _RUN
        yield Step("Allow a wider gap in popularity bias, so that another setting competes.", lines)


def _another_model(choice: Choice, wishes: Wishes) -> Iterator[Step]:
    mechanism = "central-user" if wishes.trust_server else "distributed-user"
    tried = (one.setting for one in choice.trusted(wishes) if one.setting.private)
    if wishes.ceiling >= LEAST_EPSILON and not any(
        one.model == _BEST_MODEL and choice.study.guarantee(one).unit == "user" for one in tried
    ):
        entry = f"- {mechanism}: {{models: [{_BEST_MODEL}], epsilons: [1]}}"
        text = f"Try {_BEST_MODEL} under {mechanism}: that model is made to lose little under DP."
        yield Step(text, ((ADD_MECHANISM, entry), _SEARCH))


def _search(choice: Choice, decision: Decision, wishes: Wishes) -> Iterator[Step]:
    if any(row["status"] == NONE_ENOUGH for row in outlook.searches_for(choice, wishes)):
        return
    curves = [one for one in choice.curves(wishes) if one.guarantee.unit == "user" and one.measured]
    nearest = decision.option.setting if decision.option else None
    for curve in [one for one in curves if nearest and one.series == nearest.series] or curves:
        levels = (choice.options[point.setting].user_epsilon for point in curve.measured)
        tried = [NARROW * level for level in levels if level <= wishes.ceiling]
        if wishes.ceiling >= max([LEAST_EPSILON, *tried]) and not curve.reversals:
            text = "Search: it tries the largest ε that you allow, which the study has not run."
            yield Step(text, (_SEARCH,))
            return


def _items_file(choice: Choice) -> Iterator[Step]:
    has_features = not math.isnan(choice.sizes.get("items_without_features", math.nan))
    if _BEST_MODEL in choice.study.models and not has_features:
        source = choice.study.config["sources"][choice.place[0]]
        lines = ["items: items.csv"] * ("items" not in source) + ["features: {title: text}"]
        text = (
            f"Give {_BEST_MODEL} an items file with public features, such as titles, which cost no "
            "privacy. Use the names of your own file and columns."
        )
        yield Step(text, (*((ADD_TO_SOURCE, line) for line in lines), _RUN))


def _fewer_releases(choice: Choice, wishes: Wishes) -> Iterator[Step]:
    def decided(planned: int) -> Decision:
        return choice.decide(replace(wishes, planned=planned))

    # The number changes within a region of wishes, so it is told only for the config's own.
    counts = range(1, wishes.planned) if wishes == choice.wishes else ()
    most = bisect_left(counts, True, key=lambda planned: decided(planned).verdict != SHIP)
    if most and (pick := decided(most).option):
        text = (
            f"Plan fewer releases, so that each has more ε. That ships {choice.name(pick.setting)}."
        )
        yield Step(text, ((SET, f"release: {{planned: {most}}}"), _RUN))


def _more_users(choice: Choice, decision: Decision, wishes: Wishes) -> Iterator[Step]:
    curves, tolerated = choice.curves(wishes), wishes.tolerated_loss_pct
    if found := outlook.forecast_subject(choice, decision, wishes):
        curve, point = found
        if (need := users_needed(curve, point.epsilon, tolerated)).bound == ABOUT:
            yield Step(f"Wait for more users. {outlook.need_in_words(choice, point, need)}")
    elif decision.option and not any(one.has_forecast for one in curves):
        setting = decision.option.setting
        own = [one for one in curves if one.series == setting.series and not one.reversals]
        if own and setting.mechanism == "central-user" and ":" not in setting.model:
            keys = (
                f"models: [{setting.model}], more_users: [10, 100], epsilons: [{setting.epsilon:g}]"
            )
            lines = (ADD_MECHANISM, f"- central-user: {{{keys}}}"), _RUN
            yield Step("Forecast how much of the loss more users would remove.", lines)


def _lesser_wishes(choice: Choice, decision: Decision, wishes: Wishes) -> Iterator[Step]:
    """Yield the wishes that ship the nearest setting, or else the most private one."""
    usable = (
        one
        for one in choice.trusted(wishes)
        if not (one.objection or choice.study.guarantee(one.setting).protects_nobody)
    )
    strongest = min(usable, key=lambda one: (one.user_epsilon, one.needed_tolerance), default=None)
    if not (option := decision.option or strongest) or option.needed_tolerance > 100:
        return
    asks, report, lines = [], [], []
    if (loss := option.needed_tolerance) > wishes.tolerated_loss_pct:
        asks.append(f"a loss of {loss:.1f}%")
        report.append(f"tolerated_loss_pct: {loss:g}")
        wishes = replace(wishes, tolerated_loss_pct=loss)
    if option.user_epsilon > wishes.ceiling:
        asks.append("weaker protection")
        total = float(spelled_epsilon(wishes.total_for(option.user_epsilon)).replace(",", ""))
        each = float(spelled_epsilon(option.user_epsilon).replace(",", ""))
        most = total if wishes.total_epsilon is None else each
        if option.user_epsilon > wishes.max_epsilon or wishes.total_epsilon is None:
            report.append(f"max_epsilon: {most:g}")
            wishes = replace(wishes, max_epsilon=most)
        if option.user_epsilon > wishes.ceiling:
            lines.append((SET, f"release: {{total_epsilon: {total:g}}}"))
            wishes = replace(wishes, total_epsilon=total)
    lines += [(SET, f"report: {{{', '.join(report)}}}")] * bool(report)
    name = choice.name((choice.decide(wishes).option or option).setting)
    yield Step(f"Accept {' and '.join(asks)}. That ships {name}.", (*lines, _RUN))


def _narrower_intervals(choice: Choice) -> Iterator[Step]:
    """Yield the changes that get more out of the users whom the file has already."""
    sizes, protocol = choice.sizes, choice.place[1]
    if sizes.get("users_pruned", 0) > sizes["users"]:
        text = f"Keep the {sizes['users_pruned']:,} users who are left out for their few rows."
        yield Step(text, ((ADD_TO_SOURCE, "min_user_interactions: 0"), _RUN))
    text, key = f"Test all of the {sizes['users']:,} users.", protocol.replace("-", "_")
    if choice.study.config[key].get("test_users") == sizes["test_users"] < sizes["users"]:
        yield Step(text, ((SET, f"{key}: {{test_users: null}}"), _RUN))
    elif protocol == "temporal" and sizes["users"] >= 2 * sizes["test_users"]:
        lines = (SET, "protocols: [next-item]"), _RUN
        yield Step("Test more users, each on their own last row.", lines)
    if len(seeds := choice.study.config["seeds"]) == 2 and sizes["test_users"] >= MIN_TEST_USERS:
        lines = (SET, f"seeds: {[*seeds, seeds[-1] + 1]}"), _RUN
        yield Step("Add a third seed, since two give very wide intervals.", lines)
