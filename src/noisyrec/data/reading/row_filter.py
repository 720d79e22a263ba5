"""The rows that a source's `where`, `drop` and `unrated` leave out."""

import operator
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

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


@dataclass(frozen=True)
class RowFilter:
    """Holds a source's filters. A column is named as in the file, or by its role."""

    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    drop: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # None if nobody has said; empty if every value is a rating.
    unrated: Sequence[str] | None = None
    # The columns whose empty cells repeat the one above; None if nobody has said.
    fill_down: Sequence[str] | None = None

    @classmethod
    def of(cls, layout: Mapping[str, Any]) -> Self:
        return cls(**{key.name: layout[key.name] for key in fields(cls) if key.name in layout})

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.fill_down or ()))

    def also_dropping(self, more: Mapping[str, Sequence[str]]) -> str:
        """Spell the setting that drops `more` beside what is dropped already."""
        names = dict.fromkeys([*self.drop, *more])
        return setting(
            "drop", {one: [*self.drop.get(one, ()), *more.get(one, ())] for one in names}
        )


@dataclass(frozen=True)
class Rule:
    # The source's key, or "" for a built-in dataset's own rule.
    key: str
    position: int
    values: Sequence[str]
    # The account's column for the rows that it leaves out.
    cause: str
    is_id: bool = False


def rules_for(wanted: RowFilter, names: Sequence[str], roles: Mapping[str, int]) -> list[Rule]:
    """List the filters in their order: a row is counted under the first that leaves it out."""
    role_at = {at: role for role, at in roles.items()}
    rules = []
    for key, conditions in (("where", wanted.where), ("drop", wanted.drop)):
        for name, values in conditions.items():
            at = position_of(key, name, names, roles)
            role = role_at.get(at, "")
            cause = _DROPPED_AS.get(role if key == "drop" else "", "rows_not_selected")
            rules.append(Rule(key, at, values, cause, role in ("user", "item")))
    for role in roles.keys() & {"rating", "count"}:
        rules.append(Rule("unrated", roles[role], wanted.unrated or (), "rows_unrated"))
    return rules


def matching(column: Column, value: str, table: Table, is_id: bool = False) -> np.ndarray:
    """Mark the texts that `value` means: an id exactly, and others in any case or as a number."""
    texts = column.texts.to_pylist()
    if is_id:
        return np.array([text == value.strip() for text in texts], bool)
    found = np.array([text.casefold() == value.strip().casefold() for text in texts], bool)
    if condition := _CONDITION.fullmatch(value.strip()):
        numbers = table.numbers(texts)
        found |= _COMPARISONS[condition[1]](numbers, float(condition[2]))
    return found


class Sieve:
    """Applies rules to one file after another, and keeps the count."""

    def __init__(self, wanted: RowFilter) -> None:
        self.wanted = wanted
        self.dropped: Counter[str] = Counter()
        self._met: dict[tuple[str, str], bool] = {}
        self._hints: dict[tuple[str, str], str] = {}

    def sift(
        self, table: Table, columns: dict[int, Column], rules: Sequence[Rule]
    ) -> dict[int, Column]:
        unsifted = columns
        for rule in rules:
            if not rule.values:
                continue
            column, name = columns[rule.position], table.names[rule.position]
            named = np.zeros(len(column.texts), bool)
            for value in rule.values:
                found = matching(column, value, table, rule.is_id)
                # An earlier rule may have left out the rows that hold it.
                held = matching(unsifted[rule.position], value, table, rule.is_id)
                self._note(rule.key, value, bool(held.any()), column)
                named |= found
            kept = (named if rule.key == "where" else ~named)[column.codes]
            if not kept.any():
                raise UserError(
                    f"`{rule.key}` leaves no rows. {name!r} holds {listed(column.counts())}."
                )
            self.dropped[rule.cause] += int((~kept).sum())
            columns = rows_of(columns, kept)
        return columns

    def _note(self, key: str, value: str, met: bool, column: Column) -> None:
        self._met[key, value] = self._met.get((key, value), False) or met
        if not (met or _CONDITION.fullmatch(value)) and (
            close := nearest(value, column.texts[:1000].to_pylist())
        ):
            self._hints[key, value] = f" Did you mean {close!r}?"

    def idle_values(self) -> list[str]:
        return [
            f"{value!r} under `{key}` has no effect: no row holds it."
            f"{self._hints.get((key, value), '')}"
            for (key, value), met in self._met.items()
            if key and not met
        ]
