"""What an attacker can still learn under one setting, and from what, for the decision's card."""

from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.study import Study
from noisyrec.report.attackers import overall

# For each thing that an attacker sees, the attacks that say most about it come first.
_TELLING = {"model": ["user", "interaction"], "list": ["attribute"], "rows": ["relink"]}


def in_two_sentences(study: Study, setting: Cell) -> list[str]:
    """What the proof limits, and what it does not, each beside the attacks on it."""
    given = study.guarantee(setting)
    model, own_list, rows = (_measured(study, setting, sees) for sees in _TELLING)
    if not setting.private:  # It has no run with DP to set against one without.
        model = own_list = rows = ""
    limited = given.attacker_limit
    if model:
        limited += f"; given the model, {model}"
    own_list, rows = (f" ({found})" if found else "" for found in (own_list, rows))
    return [
        f"{limited}.",
        f"A user's own list still shows their tastes{own_list}, and a breach of the server shows "
        f"{given.stored}{rows}.",
    ]


def _measured(study: Study, setting: Cell, sees: str) -> str:
    found, before = overall(study, setting), overall(study, setting.baseline)
    if not (attackers := [one for one in found if one.sees == sees and one in before]):
        return ""
    order = [*_TELLING[sees], *(one.attack for one in attackers)]
    best = min(
        attackers, key=lambda one: (order.index(one.attack), -max(found[one], before[one]).value)
    )
    now, then = (best.brief(figures[best]) for figures in (found, before))
    success = f"has an AUC of {now}" if best.metric == "auc" else f"succeeds for {now}"
    return f"{best.goal} {success}, {'as' if now == then else f'against {then}'} without DP"
