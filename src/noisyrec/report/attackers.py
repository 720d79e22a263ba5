"""The attackers of a study: what each one is after, what they see, and how well they do."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from noisyrec.analysis.results.keys import ALL, Cell, Group, cells_of, groups_of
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


def main_measures(attacks: pd.DataFrame) -> pd.DataFrame:
    """Keep each attack's one measure of success, where known: its AUC, or else its first metric."""
    ordered = attacks.sort_values("metric", key=lambda names: names != "auc", kind="stable")
    main = attacks["attack"].map(ordered.groupby("attack")["metric"].first())
    return attacks[attacks["metric"] == main].dropna(subset="value")


def attackers_of(rows: pd.DataFrame) -> list[Attacker]:
    """Return the attacker of each row of the attacks' table."""
    return [*map(Attacker._make, rows[list(Attacker._fields)].to_numpy(object))]


def attacked_groups(rows: pd.DataFrame) -> list[Group]:
    """Return the group of each row of the attacks' table, where `attribute` is what is guessed."""
    return groups_of(rows.assign(attribute=rows["group_attribute"].replace("", None), across=None))


@lru_cache(maxsize=1)
def successes(study: Study) -> Mapping[Cell, dict[Attacker, dict[Group, Interval]]]:
    """Return each attacker's success on all users, and on each known group that is not small."""
    found: defaultdict[Cell, dict[Attacker, dict[Group, Interval]]] = defaultdict(dict)
    if not study.attacks.empty:
        rows = main_measures(study.attacks)
        rows = rows[(rows["group"] == ALL) | ~(rows["small"] | (rows["member"] == NA))]
        keys = zip(cells_of(rows), attackers_of(rows), attacked_groups(rows), strict=True)
        for (setting, attacker, group), figure in zip(keys, rows[INTERVAL].to_numpy(), strict=True):
            found[setting].setdefault(attacker, {})[group] = Interval(*figure)
    return found


def overall(study: Study, setting: Cell) -> dict[Attacker, Interval]:
    """Return each attacker's success on all users.

    A server that holds the true rows leaks them as one without DP does.
    """
    found = successes(study)[setting.plain]
    if setting.private and study.guarantee(setting).trusts_server:
        true = successes(study)[setting.baseline]
        found = found | {one: figures for one, figures in true.items() if one.sees == "rows"}
    return {one: figures[Group(ALL)] for one, figures in found.items() if Group(ALL) in figures}
