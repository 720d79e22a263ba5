"""The rows that a source's `where`, `drop` and `unrated` leave out."""

import operator
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisyrec.data.reading.columns import listed, position_of
from noisyrec.data.reading.formats.table import Column, Table, rows_of
from noisyrec.data.reading.layout import setting
from noisyrec.errors import UserError, nearest

_COMPARISONS = {
    "": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONDITION = re.compile(r"(|[<>]=?) *([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)", re.ASCII)
_DROPPED_AS = {
    "user": "rows_without_user",
    "item": "rows_without_item",
    "rating": "rows_with_dropped_value",
    "count": "rows_with_dropped_value",
}


class Rule(NamedTuple):
    """Says that the setting `key` lists `values` for the column at `position`."""

    # It is "" for a rule that no setting gives.
    key: str
    position: int
    values: Sequence[str]
    role: str

    @property
    def is_id(self) -> bool:
        return self.role in ("user", "item")

    @property
    def cause(self) -> str:
        """The column of `datasets.parquet` that counts the rows which the rule leaves out."""
        by_role = _DROPPED_AS.get(self.role) if self.key != "where" else None
        return "rows_unrated" if self.key == "unrated" else by_role or "rows_not_selected"


class RowFilter:
    """Applies a source's filters to one file after another, and counts the rows that go."""

    def __init__(self, layout: Mapping[str, Any]) -> None:
        self.where, self.drop = layout.get("where", {}), layout.get("drop", {})
        # Each is None if the config does not say, which is when a warning asks for it.
        self.unrated, self.fill_down = layout.get("unrated"), layout.get("fill_down")
        self.dropped: Counter[str] = Counter()
        # By a setting's key and value: those that a row held, and a warning for the others.
        self._held: set[tuple[str, str]] = set()
        self._warnings: dict[tuple[str, str], str] = {}

    def rules(self, names: Sequence[str], roles: Mapping[str, int]) -> list[Rule]:
        """List the filters in their order: a row is counted under the first that leaves it out."""
        role_at, rules = {at: role for role, at in roles.items()}, []
        for key, conditions in (("where", self.where), ("drop", self.drop)):
            for name, values in conditions.items():
                at = position_of(key, name, names, roles)
                rules.append(Rule(key, at, values, role_at.get(at, "")))
        for role in roles.keys() & {"rating", "count"}:
            rules.append(Rule("unrated", roles[role], self.unrated or (), role))
        return rules

    def sift(
        self, table: Table, whole: dict[int, Column], rules: Sequence[Rule]
    ) -> dict[int, Column]:
        """Return the rows that pass all `rules`."""
        cells = whole
        for rule in (rule for rule in rules if rule.values):
            column = cells[rule.position]
            named = np.any([_matching(column, one, table, rule.is_id) for one in rule.values], 0)
            kept = (named if rule.key == "where" else ~named)[column.codes]
            if not kept.any():
                held = f"{table.names[rule.position]!r} holds {listed(column.counts())}"
                raise UserError(f"`{rule.key}` leaves no rows. {held}.")
            for value in rule.values:
                # An earlier rule may have left out the rows that hold it.
                if not rule.key or _matching(whole[rule.position], value, table, rule.is_id).any():
                    self._held.add((rule.key, value))
                else:
                    self._warnings[rule.key, value] = _no_effect(rule.key, value, column)
            self.dropped[rule.cause] += int((~kept).sum())
            cells = rows_of(cells, kept)
        return cells

    def warnings(self) -> list[str]:
        """Name each listed value that no row of any file held."""
        return [text for listing, text in self._warnings.items() if listing not in self._held]

    def also_dropping(self, more: Mapping[str, Sequence[str]]) -> str:
        """Spell the setting that drops `more` beside what is dropped already."""
        longer = {name: [*self.drop.get(name, ()), *values] for name, values in more.items()}
        return setting("drop", self.drop | longer)


def _matching(column: Column, value: str, table: Table, is_id: bool) -> np.ndarray:
    """Mark the texts that `value` means: an id exactly, and others in any case or as a number."""
    texts = column.texts.to_pylist()
    if is_id:
        return np.array([text == value.strip() for text in texts], bool)
    found = np.array([text.casefold() == value.strip().casefold() for text in texts], bool)
    if condition := _CONDITION.fullmatch(value.strip()):
        numbers = table.numbers(texts)
        found |= _COMPARISONS[condition[1]](numbers, float(condition[2]))
    return found


def _no_effect(key: str, value: str, column: Column) -> str:
    close = not _CONDITION.fullmatch(value) and nearest(value, column.texts[:1000].to_pylist())
    hint = f" Did you mean {close!r}?" if close else ""
    return f"{value!r} under `{key}` has no effect: no row holds it.{hint}"
