"""The attackers of a study: what each one is after, what they see, and how well they do."""

from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from noisyrec.analysis.results.cell import Cell, rows_of
from noisyrec.analysis.results.group import ALL, HIGH, LOW, Group
from noisyrec.analysis.results.study import INTERVAL, Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.data.groups import NA
from noisyrec.report.labels import Heading, with_ends

AUC = "AUC is 0.5 for guessing, and 1 for an attacker who is always right."
_GOALS = {
    "interaction": "telling whether an interaction was in the training data",
    "user": "telling whether a person was in the training data",
    "relink": "finding a person from a few of their items",
}
_SEES = {"rows": "the stored rows", "list": "a user's list", "model": "the model"}
_METRICS = {
    "auc": ("AUC", ".2f"),
    "linked_pct": ("Found (%)", ".1f"),
    "tpr": ("True positive rate", ".3f"),
    "fpr": ("False positive rate", ".4f"),
}


class Attacker(NamedTuple):
    """An attack, with what it sees, the attribute that it is after, and its measure."""

    attack: str
    sees: str
    attribute: str
    metric: str

    @property
    def goal(self) -> str:
        if self.attack == "attribute":
            return f"guessing {self.attribute}"
        about = f" on {self.attribute}" if self.attribute else ""
        return _GOALS.get(self.attack, f"the attack {self.attack}{about}")

    def __str__(self) -> str:
        return f"{self.goal}, given {_SEES[self.sees]}"

    @property
    def heading(self) -> Heading:
        return Heading(*_METRICS.get(self.metric, (self.metric.replace("_pct", " (%)"), ".1f")))

    def brief(self, figure: Interval) -> str:
        return f"{figure.value:.2f}" if self.metric == "auc" else f"{figure.value:.1f}%"

    def success(self, figure: Interval) -> str:
        if self.metric == "auc":
            return f"reaches an AUC of {with_ends(figure, '.2f')}"
        return f"succeeds in {with_ends(figure, '.1f', '%')} of tries"


def successes(attacks: pd.DataFrame) -> pd.DataFrame:
    """Keep each attack's one measure of success: its AUC, or else its first metric."""
    ordered = attacks.sort_values("metric", key=lambda names: names != "auc", kind="stable")
    return attacks[
        attacks["metric"] == attacks["attack"].map(ordered.groupby("attack")["metric"].first())
    ]


def by_attacker(rows: pd.DataFrame, setting: Cell) -> dict[Attacker, dict[Group, Interval]]:
    """Return each attacker's success on all users, and on each known group that is not small."""
    found: dict[Attacker, dict[Group, Interval]] = {}
    for row in rows_of(rows, setting).dropna(subset="value").to_dict("records"):
        group = group_in(row)
        if group.group == ALL or not (row["small"] or group.member == NA):
            attack = Attacker(*map(row.get, Attacker._fields))
            found.setdefault(attack, {})[group] = Interval(*map(row.get, INTERVAL))
    return {attack: figures for attack, figures in found.items() if Group(ALL) in figures}


def group_in(row: dict[str, Any]) -> Group:
    if row["group"] in (ALL, LOW, HIGH):
        return Group(row["group"])
    return Group.of(row["group_attribute"], row["member"])


def overall(study: Study, setting: Cell) -> dict[Attacker, Interval]:
    """Return each attacker's success on all users.

    A server that holds the true rows leaks them as one without DP does.
    """
    if study.attacks.empty:
        return {}
    found = _of_everyone(study, setting.plain)
    if setting.private and study.guarantee(setting).trusts_server:
        true = _of_everyone(study, setting.baseline)
        found = found | {one: figure for one, figure in true.items() if one.sees == "rows"}
    return found


@lru_cache(maxsize=1024)
def _of_everyone(study: Study, setting: Cell) -> dict[Attacker, Interval]:
    found = by_attacker(successes(study.attacks[study.attacks["group"] == ALL]), setting)
    return {attacker: figures[Group(ALL)] for attacker, figures in found.items()}
