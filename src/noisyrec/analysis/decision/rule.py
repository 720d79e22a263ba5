"""What a user wishes of a setting, and the rule that says which setting to ship, if any."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import CELL, Cell, Group
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.config.release import Allowance
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA

SHIP, NONE, TOO_LITTLE_DATA = "ship", "none", "too little data"
# Why a setting is never shipped, whatever a reader wishes.
NO_PROOF = "has no proof"
LARGE_DELTA = "has too large a δ"
UNJUDGED = "has too little data to be judged by"
NOT_BETTER = "is no better than the most popular items"
NOT_BETTER_THAN_FREE = "is no better than {}, which costs no privacy"
MISSES_GOAL = "misses the goal on popularity bias"
NEEDLESS_RERANKING = "re-ranks where no goal on popularity bias needs it"


@dataclass(frozen=True)
class Wishes:
    """The keys of a config that the decision follows. The page lets a reader change three."""

    tolerated_loss_pct: float
    max_epsilon: float
    trust_server: bool
    # These are keys of `release`. Without a total of their own, the releases share `max_epsilon`.
    planned: int = 1
    total_epsilon: float | None = None
    delta: float = MAX_DEFAULT_DELTA

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Wishes":
        """Read the wishes from a study's stored config."""
        report, allowance = config["report"], Allowance.of(config)
        return cls(
            report["tolerated_loss_pct"],
            report["max_epsilon"],
            report["trust_server"],
            allowance.planned,
            config.get("release", {}).get("total_epsilon"),
            allowance.delta,
        )

    @property
    def total(self) -> float:
        """The whole-user epsilon that all planned releases may add up to."""
        return self.max_epsilon if self.total_epsilon is None else self.total_epsilon

    @cached_property
    def ceiling(self) -> float:
        """The largest whole-user epsilon that a shipped setting may have."""
        return min(self.max_epsilon, _each_epsilon(self.total, self.delta, self.planned))

    def total_for(self, epsilon: float) -> float:
        """Return the smallest total that gives each planned release this epsilon."""
        if self.planned == 1 or not 0 < epsilon < math.inf:
            return epsilon
        # A share has three digits, and the releases leave some delta for their catalogues.
        step = 10.0 ** (math.floor(math.log10(epsilon)) - 2)
        mu = gaussian_mu(math.ceil(round(epsilon / step, 6)) * step, self.delta)
        spared = self.planned * Allowance(self.total, self.delta).catalogue_delta
        return gaussian_epsilon(mu * math.sqrt(self.planned), self.delta - spared) * (1 + 1e-8)


@cache
def _each_epsilon(total: float, delta: float, planned: int) -> float:
    return Allowance(total, delta, planned).each_epsilon


def rounded_up(loss_pct: float) -> float:
    """Round a validation loss up to a tenth. It is both shown and judged in this form."""
    return math.ceil(round(10 * loss_pct, 6)) / 10 if math.isfinite(loss_pct) else math.inf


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
    # Whether `noisyrec release` can build it.
    releasable: bool

    @property
    def needed_tolerance(self) -> float:
        """The smallest `tolerated_loss_pct` that allows this option."""
        return rounded_up(self.valid_loss_pct.value)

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
    """The rule's verdict, and the option that it names."""

    verdict: str
    # Under `none`, the nearest one that protects enough, if there is one.
    option: Option | None = None


def decide(options: Sequence[Option], wishes: Wishes) -> Decision:
    """Pick the most private of the options that compete and lose little enough."""
    if {one.objection for one in options} - {NO_PROOF, LARGE_DELTA} == {UNJUDGED}:
        return Decision(TOO_LITTLE_DATA)
    competing = [
        option
        for option in trusted(options, wishes.trust_server)
        if not option.objection and option.user_epsilon <= wishes.ceiling
    ]
    if within := [one for one in competing if one.needed_tolerance <= wishes.tolerated_loss_pct]:
        best = min(within, key=lambda one: (one.user_epsilon, not one.releasable, _loss(one)))
        return Decision(SHIP, best)
    nearest = min(competing, key=lambda one: (_loss(one), one.user_epsilon), default=None)
    return Decision(NONE, nearest)


def trusted(options: Iterable[Option], trust_server: bool) -> list[Option]:
    """Return the options that ask for no more trust than the reader has."""
    return [option for option in options if trust_server or not option.trusts_server]


def ladder(options: Iterable[Option], named: Option | None = None) -> list[Option]:
    """Return the best option at each level of protection, from the strongest level down.

    The option that the decision has `named` stands for its level.
    """

    def order(one: Option) -> tuple[float, ...]:
        is_needless = one.objection == NEEDLESS_RERANKING
        return one.user_epsilon, one is not named, is_needless, bool(one.objection), _loss(one)

    rungs: dict[float, Option] = {}
    for option in sorted(options, key=order):
        rungs.setdefault(option.user_epsilon, option)
    return list(rungs.values())


def _loss(option: Option) -> float:
    return option.valid_loss_pct.value if option.valid_loss_pct.known else math.inf


def as_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Make a table in which each column has its type, even where all of its cells are empty."""
    rows = list(rows)

    def column(name: str) -> Any:
        values = [row.get(name) for row in rows]
        if name.endswith(("epsilon", "weight", "pct", "low", "high")):
            return np.array(values, float)
        return pd.array(values, "boolean" if name in ("trusts_server", "releasable") else "str")

    return pd.DataFrame({name: column(name) for name in columns})
