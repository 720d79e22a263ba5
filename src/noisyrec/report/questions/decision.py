"""Which setting should I ship, and what does it cost whom?"""

import math
import shlex
from collections.abc import Iterator

from noisyrec.analysis.decision.rule import (
    NO_PROOF,
    SHIP,
    Decision,
    Option,
    Wishes,
    ladder,
    trusted,
)
from noisyrec.analysis.results.study import Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.report.choice import Choice, Choices
from noisyrec.report.labels import opening, people, with_ends
from noisyrec.report.questions import accuracy, leaks, outlook

LADDER_HEADINGS = ("Whole-user ε", "Attacker finds", "Loss", "Best setting")
TOO_WEAK, TOO_COSTLY = "protects too little", "loses too much"


def verdict(choice: Choice, decision: Decision, wishes: Wishes) -> tuple[str, str]:
    """Return a headline and its reason. Both hold for all wishes of a `Region`."""
    if not (option := decision.option):
        return "Ship none of these settings.", _why_none_competes(choice, wishes)
    loss, tolerated = option.valid_loss_pct, wishes.tolerated_loss_pct
    measured = f"On the validation rows it {_fares(loss, 'of the recall')}"
    if decision.verdict != SHIP:
        doubt = " That lies within the noise of your tolerance." if loss.low <= tolerated else ""
        return "Ship none of these settings.", (
            f"Each one that protects enough loses too much. The nearest is {_named(option)}. "
            f"{measured}, so it needs a tolerance of {rounded_up(loss.value)}%.{doubt}"
        )
    reasons = [f"It protects a whole user best of those that lose little enough. {measured}."]
    if option.loss_pct.value > tolerated:
        reasons.append("On the test rows it loses more than you tolerate.")
    elif loss.high > tolerated:
        reasons.append("That lies within the noise of your tolerance.")
    return f"Ship {_named(option)}.", " ".join(reasons)


def _named(option: Option) -> str:
    setting = option.setting
    return str(setting) if setting.private else f"{setting.model}, which needs no noise"


def _why_none_competes(choice: Choice, wishes: Wishes) -> str:
    proven = [one for one in choice.options.values() if one.objection != NO_PROOF]
    if not proven:
        return "No setting here has a proven guarantee. For one, add central-user to `mechanisms`."
    if not (proven := trusted(proven, wishes.trust_server)):
        return "Each proven setting needs a trusted server. Add distributed-user to `mechanisms`."
    if not (enough := [one for one in proven if one.user_epsilon <= wishes.max_epsilon]):
        least = spelled_epsilon(min(one.user_epsilon for one in proven))
        return f"No setting protects a whole user enough: the strongest has ε = {least} for one."
    objections = " or ".join(dict.fromkeys(str(one.objection) for one in enough))
    return f"Each setting that protects enough {objections}."


def rounded_up(loss_pct: float) -> str:
    """So that a reader who tolerates the loss that they were shown is offered its setting."""
    return f"{math.ceil(loss_pct * 10) / 10:z.1f}"


def card(study: Study, option: Option) -> dict[str, list[str]]:
    """What a reader needs to know of a setting before they ship it, by topic."""
    setting, given = option.setting, study.guarantee(option.setting)
    notes = [one.text for one in study.notices if one.mechanism and one.is_about(setting)]
    topics = {
        "Guarantee": [f"{opening(given.summary)}. {given.promise}"],
        "What leaks": leaks.in_two_sentences(study, setting),
        "Cost": [" ".join(_cost(study, option))],
        "Who pays": [_who_pays(option)],
        "Note": [opening(text) for text in notes],
        "Not covered": [given.exclusions],
    }
    return {topic: lines for topic, lines in topics.items() if lines}


def _fares(loss: Interval, what: str) -> str:
    if loss.value < 0:
        return f"gains {with_ends(loss.negated(), '.1f', '%')} {what}"
    return f"loses {with_ends(loss, '.1f', '%')} {what}"


def _cost(study: Study, option: Option) -> Iterator[str]:
    setting, best = option.setting, option.setting.baseline._replace(model=option.reference)
    whose = f"{best.model}, the best model without DP" if len(study.models) > 1 else str(best)
    yield f"On the test rows it {_fares(option.loss_pct, f'of the recall of {whose}')}."
    if setting.private and setting.baseline != best:
        cause = "DP" if setting == setting.plain else "DP and re-ranking"
        change = option.model_loss_pct.value
        yield (
            f"Changing to {setting.model} {'gains' if change < 0 else 'costs'} {abs(change):.1f}% "
            f"even without DP. With {cause}, it then {_fares(option.dp_loss_pct, 'of its own')}."
        )
    own, most = (study.figure(one, "recall").value for one in (setting, best))
    yield (
        f"Recall is {own:.4f} against {most:.4f}; showing everyone the most popular items gives "
        f"{study.popularity_recall(setting.place):.4f}."
    )


def _who_pays(option: Option) -> str:
    if not option.who_pays:
        return "No group that is large enough to compare loses more than others beyond chance."
    cause, of_all = "DP", option.dp_loss_pct
    if not option.setting.private:
        cause, of_all = "The change of model", option.loss_pct
    loss = with_ends(option.who_pays_loss_pct, ".1f", "%")
    return (
        f"{cause} costs {people(option.who_pays)} {loss} of their recall, against "
        f"{of_all.value:z.1f}% for all users."
    )


def rung(option: Option) -> tuple[str, ...]:
    """Under `LADDER_HEADINGS`. The loss is that on the validation rows, which the rule goes by."""
    loss = option.valid_loss_pct
    return (
        spelled_epsilon(option.user_epsilon),
        spelled_share(option.max_tpr_at_1pct),
        f"{rounded_up(loss.value)}%" if loss.known else "unknown",
        _named(option),
    )


def _standing(option: Option, decision: Decision, wishes: Wishes) -> str:
    if option.objection:
        return option.objection
    if option.user_epsilon > wishes.max_epsilon:
        return TOO_WEAK
    if option.valid_loss_pct.value > wishes.tolerated_loss_pct:
        return TOO_COSTLY
    return "ship" if option == decision.option else ""


def further(study: Study, choice: Choice) -> list[str]:
    """What else is known for the config's own wishes."""
    lines = [f"Search: {line}" for line in outlook.searched(study, choice.place)]
    if choice.decision.verdict != SHIP and Wishes.of(study.config).trust_server:
        lines += [f"More users: {line}" for line in outlook.users_needed(study, choice.place)]
    return lines


def in_plain_lines(study: Study, choices: Choices) -> list[str]:
    """For decision.txt, which a run ends with."""
    if not choices:
        lines = ["This study has no differential privacy.", " ".join(accuracy.leaders(study))]
    else:
        lines = [line for choice in choices.values() for line in ["", *_lines(study, choice)]][1:]
        lines += _next_step(study, choices)
    # A user's name for a dataset or a group may hold line breaks, or a terminal's control codes.
    return ["".join(one if one.isprintable() else " " for one in line) for line in lines]


def _next_step(study: Study, choices: Choices) -> list[str]:
    shipped = [one for one in choices.values() if one.decision.verdict == SHIP]
    if not shipped:
        return [
            "Nothing is to be shipped, so `noisyrec release` refuses without --model and --epsilon."
        ]
    dataset, protocol = shipped[0].place
    flags = ["--dataset", dataset] if len({name for name, _ in study.places}) > 1 else []
    if protocol != next(iter(study.places))[1]:
        flags += ["--protocol", protocol]
    command = shlex.join(["noisyrec", "release", "--to", "FOLDER", *flags])
    return [f"A study's own models are not for shipping. With the same config, run: {command}"]


def _lines(study: Study, choice: Choice) -> Iterator[str]:
    wishes, decision = Wishes.of(study.config), choice.decision
    headline, reason = verdict(choice, decision, wishes)
    distrust = "" if wishes.trust_server else ", without a trusted server"
    yield (
        f"{study.places[choice.place]}, for a loss of up to {wishes.tolerated_loss_pct:g}% and a "
        f"whole-user ε of up to {wishes.max_epsilon:g}{distrust}: {headline} {reason}"
    )
    for topic, lines in (card(study, decision.option) if decision.option else {}).items():
        if topic != "Not covered":
            yield f"{topic}: {' '.join(lines)}"
    yield from further(study, choice)
    if rungs := ladder([*choice.options.values()], wishes.trust_server):
        rows: list[tuple[str, ...]] = [(*LADDER_HEADINGS, "")]
        rows += [(*rung(option), _standing(option, decision, wishes)) for option in rungs]
        for epsilon, found, loss, setting, standing in rows:
            remark = f" ({standing})" if standing else ""
            yield f"{epsilon:>14}{found:>16}{loss:>9}  {setting}{remark}"
