"""All that is said of one dataset under one set of wishes. The terminal and the page show it."""

from collections.abc import Iterator
from dataclasses import dataclass

from noisyrec.analysis.decision import rule
from noisyrec.analysis.decision.rule import NO_PROOF, SHIP, Decision, Option, Wishes
from noisyrec.analysis.results.keys import Cell
from noisyrec.analysis.results.study import Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.report.attackers import overall
from noisyrec.report.choice import Choice, doubted_between
from noisyrec.report.labels import opening, people, with_ends
from noisyrec.report.next_steps import Step, next_steps
from noisyrec.report.questions import outlook

NOT_COVERED = "Not covered"
# For each thing that an attacker sees, the attacks that say most about it come first.
_TELLING = {"model": ["user", "interaction"], "list": ["attribute"], "rows": ["relink"]}
SHIP_NONE = "Ship none of these settings."


@dataclass(frozen=True)
class Story:
    """A decision, with the words that tell it."""

    decision: Decision
    headline: str
    reason: str
    # What a search found, and where less noise is worse.
    remarks: tuple[str, ...]
    # The best option at each level of protection, and its standing.
    rungs: tuple[tuple[Option, str], ...]
    forecast: tuple[str, ...]
    steps: tuple[Step, ...]


def tell(choice: Choice, wishes: Wishes) -> Story:
    """Decide, and put the decision into words that hold in the whole region of these wishes."""
    decision = choice.decide(wishes)
    steps = tuple(next_steps(choice, decision, wishes))
    if decision.verdict == rule.TOO_LITTLE_DATA:
        lack = choice.lack_of_data or "no setting has a recall on the validation rows"
        reason = f"{opening(lack)}. So any lead of one setting over another may be chance."
        return Story(decision, "There is too little data to decide.", reason, (), (), (), steps)
    rungs = rule.ladder(choice.trusted(wishes), decision.option)
    return Story(
        decision,
        *verdict(choice, decision, wishes),
        remarks=(*outlook.searched(choice, wishes), *outlook.reversals(choice, wishes)),
        rungs=tuple((option, _standing(option, decision, wishes)) for option in rungs),
        forecast=tuple(outlook.forecast(choice, decision, wishes)),
        steps=steps,
    )


def verdict(choice: Choice, decision: Decision, wishes: Wishes) -> tuple[str, str]:
    """Return a headline and its reason."""
    if not (option := decision.option):
        return SHIP_NONE, _why_none_competes(choice, wishes)
    name, tolerated = choice.name(option.setting), wishes.tolerated_loss_pct
    low, high, on_test = doubted_between(option)
    loss = option.valid_loss_pct._replace(value=option.needed_tolerance)
    measured = f"On the validation rows it {_fares(loss, 'of the recall')}."
    if option.setting == choice.reference:
        measured = "No model does better on the validation rows, even without DP."
    doubt = " That lies within the noise of your tolerance." * (low <= tolerated < high)
    if decision.verdict != SHIP:
        reason = f"Each one that protects enough loses too much. The nearest is {name}."
        return SHIP_NONE, f"{reason} {measured}{doubt}"
    if on_test > tolerated:
        doubt = " On the test rows it loses more than you tolerate."
    reason = f"It protects a whole user best of those that lose little enough. {measured}{doubt}"
    if choice.study.guarantee(option.setting).protects_nobody:
        return f"{name} meets your wishes, but it protects nobody.", reason
    return f"Ship {name}.", reason


def _why_none_competes(choice: Choice, wishes: Wishes) -> str:
    if all(one.objection == NO_PROOF for one in choice.options.values()):
        return "No setting here has a proven guarantee."
    if not (proven := [one for one in choice.trusted(wishes) if one.objection != NO_PROOF]):
        return "Each proven setting needs a trusted server."
    if enough := [one for one in proven if one.user_epsilon <= wishes.ceiling]:
        objections = " or ".join(dict.fromkeys(str(one.objection) for one in enough))
        return f"Each setting that protects enough {objections}."
    least = min(one.user_epsilon for one in proven)
    total = f", and {wishes.planned} releases add up to {spelled_epsilon(wishes.total_for(least))}"
    return (
        f"No setting protects a whole user enough: the strongest has ε = {spelled_epsilon(least)} "
        f"for one{total * (wishes.planned > 1)}."
    )


def _standing(option: Option, decision: Decision, wishes: Wishes) -> str:
    if option.objection:
        return option.objection
    if option.user_epsilon > wishes.ceiling:
        return "protects too little" + f" over {wishes.planned} releases" * (wishes.planned > 1)
    if option.needed_tolerance > wishes.tolerated_loss_pct:
        return "loses too much"
    return SHIP if option is decision.option else "protects less than the pick"


def rung_figures(option: Option, wishes: Wishes) -> dict[str, str]:
    """Return an option's figures in the ladder, by heading. The rule goes by this loss."""
    figures = {"Whole-user ε": spelled_epsilon(option.user_epsilon)}
    if wishes.planned > 1:
        total = wishes.total_for(option.user_epsilon)
        figures[f"ε of {wishes.planned} releases"] = spelled_epsilon(total)
    loss = option.valid_loss_pct._replace(value=option.needed_tolerance)
    shown = with_ends(loss, ".1f", "%")
    return figures | {
        "Attacker finds": spelled_share(option.max_tpr_at_1pct),
        "Validation loss": shown if option.valid_loss_pct.known else "unknown",
    }


def topics(choice: Choice, option: Option) -> dict[str, str]:
    """Return what a reader should know of an option before they ship it, by topic."""
    study, setting, wishes = choice.study, option.setting, choice.wishes
    given = study.guarantee(setting)
    guarantee = [f"{opening(given.summary)}.", given.promise]
    if wishes.planned > 1 and option.user_epsilon:
        total = spelled_epsilon(wishes.total_for(option.user_epsilon))
        guarantee.append(f"The {wishes.planned} planned releases add up to ε = {total}.")
    notes = [one.text for one in study.notices if one.mechanism and one.is_about(setting)]
    sentences = {
        "Guarantee": guarantee,
        "What leaks": given.what_leaks,
        "Measured attacks": [*_attacks(study, setting)],
        "Cost": [*_cost(choice, option)],
        "Who pays": [_who_pays(option)],
        "Popularity bias": [*_goal(choice, setting)],
        "Note": [*map(opening, notes)],
        NOT_COVERED: [given.exclusions],
    }
    return {topic: " ".join(own) for topic, own in sentences.items() if own}


def _fares(loss: Interval, what: str) -> str:
    """Return "loses" or "gains", with the figure and its interval."""
    if loss.value < 0:
        return f"gains {with_ends(loss.negated(), '.1f', '%')} {what}"
    return f"loses {with_ends(loss, '.1f', '%')} {what}"


def _attacks(study: Study, setting: Cell) -> Iterator[str]:
    """Yield the most telling attack on the model, on a list and on the stored rows."""
    if not setting.private:  # It has no run with DP to set against one without.
        return
    found, before = overall(study, setting), overall(study, setting.baseline)
    if any(one.sees != "rows" for one in before) and all(one.sees == "rows" for one in found):
        yield "A search only passed this ε, so its model was not attacked. Add it to the epsilons."
    for sees, telling in _TELLING.items():
        attackers = [one for one in found if one.sees == sees and one in before]
        order = [*telling, *(one.attack for one in attackers)]
        attackers.sort(key=lambda one: (order.index(one.attack), -max(found[one], before[one])[0]))
        for best in attackers[:1]:
            now, then = (best.brief(figures[best]) for figures in (found, before))
            success = f"has an AUC of {now}" if best.metric == "auc" else f"succeeds for {now}"
            against = "as" if now == then else f"against {then}"
            yield f"{opening(str(best))}, {success}, {against} without DP."


def _cost(choice: Choice, option: Option) -> Iterator[str]:
    study, setting, best = choice.study, option.setting, choice.reference

    def recalls(metric: str) -> str:
        both = dict.fromkeys([setting, best])
        return " against ".join(f"{study.figure(one, metric).value:.4f}" for one in both)

    whose = str(study.shown(best))
    if len(study.models) > 1:
        whose = f"{study.display(best.model)}, the best model without DP"
    if setting != best:
        yield f"On the test rows it {_fares(option.loss_pct, f'of the recall of {whose}')}."
    if setting.private and setting.baseline != best:
        cause = "DP" if setting == setting.plain else "DP and re-ranking"
        change = option.model_loss_pct.value
        yield (
            f"Changing to {study.display(setting.model)} {'gains' if change < 0 else 'costs'} "
            f"{abs(change):.1f}% even without DP. With {cause}, it then "
            f"{_fares(option.dp_loss_pct, 'of its own')}."
        )
    yield (
        f"Recall is {recalls('recall')}; showing everyone the most popular items gives "
        f"{study.popularity_recall(setting.place):.4f}."
    )
    if study.figure(setting, "recall_new").known:
        yield f"Recall of items new to a user is {recalls('recall_new')}."
    if (free := choice.best_free) and option.user_epsilon:
        recall = study.figure(free, "recall").value
        yield f"{study.display(free.model)}, which costs no privacy, has a recall of {recall:.4f}."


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


def _goal(choice: Choice, setting: Cell) -> Iterator[str]:
    if (goal := choice.goal) is None:
        return
    yield (
        f"The gap between users with niche and with mainstream tastes is "
        f"{choice.gap(setting):.3f}, and your goal is at most {goal:g}."
    )
    if setting != setting.plain:
        yield f"Without re-ranking it is {choice.gap(setting.plain):.3f}."
