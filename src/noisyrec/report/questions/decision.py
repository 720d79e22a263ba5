"""Which setting should I ship, and what does it cost whom?"""

from collections.abc import Iterator

from noisyrec.evaluation.keys import ALL, Group
from noisyrec.report.choice import Choices, Option
from noisyrec.report.labels import opening, with_ends
from noisyrec.report.questions import accuracy, attacker, who_pays
from noisyrec.report.questions.studied import NOT_PERSONALISED
from noisyrec.report.setting import Setting
from noisyrec.report.study import Study

MAX_LINES = 3


def card(study: Study, choices: Choices, setting: Setting) -> dict[str, list[str]]:
    """What a reader needs to know of a setting before they ship it, by topic."""
    given = study.guarantee(setting)
    delta = " δ is the small chance that the bound fails." * (given.proven and given.delta > 0)
    return {
        "Guarantee": [f"{opening(given.summary)}. {given.promise}{delta}"],
        "Cost": [" ".join(_cost(study, choices, setting))],
        "Who pays most": list(who_pays.most(study, choices, setting)),
        "What leaks": attacker.in_brief(study, setting),
        **({"Not covered": [given.exclusions]} if given.proven else {}),
    }


def _cost(study: Study, choices: Choices, setting: Setting) -> Iterator[str]:
    choice = choices[setting.place]
    yield f"On the test rows it {_loss(choices, setting)}."
    own, best = (study.figure(one, "recall").value for one in (setting, choice.reference))
    floor = study.popularity_recall(setting.place)
    yield (
        f"That is {own:.4f} against {best:.4f}; showing everyone the most popular items gives "
        f"{floor:.4f}."
    )
    yield from _caveats(study, setting)
    if setting in choice.validation_loss:
        loss = choice.validation_loss[setting]
        size = f"{'loses' if loss >= 0 else 'gains'} {abs(loss):.1f}%"
        yield f"The choice goes by the validation rows, where it {size}."


def _caveats(study: Study, setting: Setting) -> Iterator[str]:
    if setting.model in NOT_PERSONALISED:
        yield f"{setting.model} is not personalised: it ranks items without regard to taste."
    elif study.figure(setting, "recall").value <= study.popularity_recall(setting.place):
        yield "Its recall is no higher than that of the most popular items."
    # What its training said, such as that it fell back on popularity.
    start = f"{setting.model} on {setting.dataset}, under {setting.mechanism}"
    start += f" at epsilon {setting.epsilon:g}: "
    for notice in dict.fromkeys(study.provenance["notices"]):
        if notice.startswith(start):
            yield opening(notice.removeprefix(start))


def _loss(choices: Choices, setting: Setting) -> str:
    choice = choices[setting.place]
    change = choice.change_pct(setting)[Group(ALL)].interval
    best = f"{choice.reference.model} without DP"
    if len(choice.study.models) > 1:
        best = f"{choice.reference.model}, the best model without DP"
    if change.value > 0:
        return f"gains {with_ends(change, '.1f', '%')} on the recall of {best}"
    return f"loses {with_ends(change.negated(), '.1f', '%')} of the recall of {best}"


def in_plain_lines(study: Study, choices: Choices) -> list[str]:
    """For the terminal."""
    if not choices:
        lines = ["This study has no differential privacy.", " ".join(accuracy.leaders(study))]
    elif len(choices) == 1:
        lines = _lines(study, choices, choices.defaults[0])
    else:
        lines = [" ".join(_lines(study, choices, one)[:2]).strip() for one in choices.defaults]
        if len(lines) > MAX_LINES:
            lines[MAX_LINES - 1 :] = [
                f"The report has {len(lines) - MAX_LINES + 1} more decisions."
            ]
    # A user's name for a dataset or a group may hold line breaks, or a terminal's control codes.
    return ["".join(one if one.isprintable() else " " for one in line) for line in lines]


def _lines(study: Study, choices: Choices, option: Option) -> list[str]:
    setting, tolerated = option.setting, study.config["report"]["tolerated_loss_pct"]
    start = f"{study.places[setting.place]}, for a loss of up to {tolerated:g}%: {option.headline}"
    if not option.chosen:
        return [start, option.reason]
    if not option.within_tolerance or study.guarantee(setting).ruled_out:
        start += f" {option.reason}"
    return [
        " ".join(
            [start, f"{opening(study.guarantee(setting).summary)}.", *_caveats(study, setting)]
        ),
        f"On the test rows it {_loss(choices, setting)}. {who_pays.worst(study, choices, setting)}",
        attacker.in_a_line(study, setting),
    ]
