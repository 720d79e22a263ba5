"""All that is said of one dataset under one set of wishes. The terminal and the page show it."""

from dataclasses import dataclass

from noisyrec.analysis.decision.rule import (
    NO_PROOF,
    SHIP,
    TOO_LITTLE_DATA,
    Decision,
    Option,
    ladder,
    rounded_up,
)
from noisyrec.analysis.decision.wishes import Wishes
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.report.choice import Choice, doubted_between
from noisyrec.report.labels import opening, with_ends
from noisyrec.report.next_steps import Step, next_steps
from noisyrec.report.pick import fares
from noisyrec.report.questions import outlook

SHIP_NONE = "Ship none of these settings."
TOO_WEAK, TOO_COSTLY, WEAKER = (
    "protects too little",
    "loses too much",
    "protects less than the pick",
)


@dataclass(frozen=True)
class Story:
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
    if decision.verdict == TOO_LITTLE_DATA:
        lack = choice.lack_of_data or "no setting has a recall on the validation rows"
        reason = f"{opening(lack)}. So any lead of one setting over another may be chance."
        return Story(decision, "There is too little data to decide.", reason, (), (), (), steps)
    rungs = ladder(choice.trusted(wishes), decision.option)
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
    measured = f"On the validation rows it {fares(loss, 'of the recall')}."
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
        return TOO_WEAK + f" over {wishes.planned} releases" * (wishes.planned > 1)
    if option.needed_tolerance > wishes.tolerated_loss_pct:
        return TOO_COSTLY
    return SHIP if option is decision.option else WEAKER


def rung_figures(option: Option, wishes: Wishes) -> dict[str, str]:
    """Return an option's figures in the ladder, by heading. The rule goes by this loss."""
    figures = {"Whole-user ε": spelled_epsilon(option.user_epsilon)}
    if wishes.planned > 1:
        total = wishes.total_for(option.user_epsilon)
        figures[f"ε of {wishes.planned} releases"] = spelled_epsilon(total)
    loss = option.valid_loss_pct
    shown = with_ends(loss._replace(value=rounded_up(loss.value)), ".1f", "%")
    return figures | {
        "Attacker finds": spelled_share(option.max_tpr_at_1pct),
        "Validation loss": shown if loss.known else "unknown",
    }
