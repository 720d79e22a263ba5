"""The rule that says which setting to ship, if any, and the tables that store its answer."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from noisyrec.analysis.results.cell import CELL, Cell
from noisyrec.analysis.results.group import Group
from noisyrec.analysis.statistics.differences import Interval

SHIP, NONE = "ship", "none"
# Why a setting is never shipped, whatever a reader wishes.
NO_PROOF = "has no proof"
LARGE_DELTA = "has too large a δ"
NO_VALIDATION = "has no validation hits to be judged by"
NOT_BETTER = "is no better than the most popular items"


@dataclass(frozen=True)
class Wishes:
    """The keys of a config's `report` that the decision follows."""

    tolerated_loss_pct: float
    max_epsilon: float
    trust_server: bool

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Wishes":
        return cls(*(config["report"][field.name] for field in fields(cls)))


@dataclass(frozen=True)
class Option:
    """A setting with DP, as the decision sees it: a row of options.parquet."""

    setting: Cell
    # The best model without DP, from which all losses but DP's own are counted.
    reference: str
    user_epsilon: float
    max_tpr_at_1pct: float
    trusts_server: bool
    objection: str | None
    valid_loss_pct: Interval
    # On the test rows: in all; of the same model without DP; and from that one to this setting.
    loss_pct: Interval
    model_loss_pct: Interval
    dp_loss_pct: Interval
    # The group that DP costs most, if it stands out beyond chance, and its own `dp_loss_pct`.
    who_pays: Group | None
    who_pays_loss_pct: Interval

    def as_row(self) -> dict[str, Any]:
        row = self.setting._asdict()
        for field in fields(self)[1:]:
            value, names = getattr(self, field.name), _columns(field.name)
            row |= zip(names, value or (None,) * 3 if len(names) > 1 else [value], strict=False)
        return row

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Option":
        values = {field.name: row[field.name] for field in fields(cls)[1:]}
        values |= {name: Interval(*(row[one] for one in _columns(name))) for name in _INTERVALS}
        values["objection"] = None if pd.isna(row["objection"]) else row["objection"]
        group = [None if pd.isna(row[one]) else row[one] for one in _columns("who_pays")]
        values["who_pays"] = Group._make([*group, None]) if group[0] else None
        return cls(Cell(*(row[key] for key in CELL)), **values)


_INTERVALS = [field.name for field in fields(Option) if field.type is Interval]


def _columns(name: str) -> list[str]:
    if name in _INTERVALS:
        return [name, f"{name}_ci_low", f"{name}_ci_high"]
    return [name, f"{name}_attribute", f"{name}_member"] if name == "who_pays" else [name]


COLUMNS = [*CELL, *(name for field in fields(Option)[1:] for name in _columns(field.name))]


@dataclass(frozen=True)
class Decision:
    verdict: str
    # Under `none`, the nearest one that protects enough, if there is one.
    option: Option | None


def decide(options: Iterable[Option], wishes: Wishes) -> Decision:
    """Among the options that compete and lose little enough, the most private one wins."""
    competing = [
        option
        for option in trusted(options, wishes.trust_server)
        if not option.objection and option.user_epsilon <= wishes.max_epsilon
    ]
    if within := [
        one for one in competing if one.valid_loss_pct.value <= wishes.tolerated_loss_pct
    ]:
        return Decision(SHIP, min(within, key=lambda one: (one.user_epsilon, _loss(one))))
    nearest = min(competing, key=lambda one: (_loss(one), one.user_epsilon), default=None)
    return Decision(NONE, nearest)


def trusted(options: Iterable[Option], trust_server: bool) -> list[Option]:
    """Return those that ask for no more trust than the reader has."""
    return [option for option in options if trust_server or not option.trusts_server]


def ladder(options: Sequence[Option], trust_server: bool) -> list[Option]:
    """Return the best option at each level of protection, from the strongest level down."""
    rungs: dict[float, Option] = {}
    for option in sorted(
        trusted(options, trust_server),
        key=lambda one: (one.user_epsilon, bool(one.objection), _loss(one)),
    ):
        rungs.setdefault(option.user_epsilon, option)
    return list(rungs.values())


def _loss(option: Option) -> float:
    return option.valid_loss_pct.value if option.valid_loss_pct.known else math.inf


def as_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """A column has its type even where all of its cells are empty."""
    table = pd.DataFrame(list(rows), columns=list(columns))
    numbers = [name for name in table if name.endswith(("epsilon", "weight", "pct", "low", "high"))]
    types = dict.fromkeys(table, "str") | dict.fromkeys(numbers, "float")
    return table.astype(types | dict.fromkeys(table.filter(["trusts_server"]), "boolean"))
