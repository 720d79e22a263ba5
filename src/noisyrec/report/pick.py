"""What a reader needs to know of a setting before they ship it: its guarantee, leaks and cost."""

from collections.abc import Iterator

from noisyrec.analysis.decision.rule import Option
from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.study import Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.report.attackers import overall
from noisyrec.report.choice import Choice
from noisyrec.report.labels import opening, people, with_ends

NOT_COVERED = "Not covered"
# For each thing that an attacker sees, the attacks that say most about it come first.
_TELLING = {"model": ["user", "interaction"], "list": ["attribute"], "rows": ["relink"]}


def topics(choice: Choice, option: Option) -> dict[str, str]:
    """Return the sentences about an option, by topic."""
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


def fares(loss: Interval, what: str) -> str:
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
        yield f"On the test rows it {fares(option.loss_pct, f'of the recall of {whose}')}."
    if setting.private and setting.baseline != best:
        cause = "DP" if setting == setting.plain else "DP and re-ranking"
        change = option.model_loss_pct.value
        yield (
            f"Changing to {study.display(setting.model)} {'gains' if change < 0 else 'costs'} "
            f"{abs(change):.1f}% even without DP. With {cause}, it then "
            f"{fares(option.dp_loss_pct, 'of its own')}."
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
