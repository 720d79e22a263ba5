"""The keys that name the rows of results: cells, groups of users, and what notices are about."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # Planning needs no pandas.
    import pandas as pd


ALL = "all"
LOW, MIDDLE, HIGH = "U_low", "U_mid", "U_high"
# Across an attribute's groups: the mean of their figures, and the largest minus the smallest.
BUCKETED, GAP = "bucketed", "gap"


class Group(NamedTuple):
    """A group of users, or a figure across an attribute's groups, as the tables name it.

    `group` is a label and is never parsed, since names and values may be any text.
    """

    group: str
    attribute: str | None = None
    member: str | None = None
    across: str | None = None

    @classmethod
    def of(cls, attribute: str, member: str) -> Group:
        return cls(f"{attribute}={member}", attribute, member)

    @classmethod
    def over(cls, attribute: str, across: str) -> Group:
        return cls(f"{attribute}:{across}", attribute, across=across)


GROUP = list(Group._fields)


def groups_of(rows: pd.DataFrame) -> list[Group]:
    """Return the group that each row of a table belongs to. An empty cell becomes None."""
    return [*map(Group._make, rows[GROUP].to_numpy(object, na_value=None))]


@dataclass(frozen=True)
class Notice:
    """A row of notices.parquet. It holds for every value of a key that is None."""

    text: str
    dataset: str | None = None
    protocol: str | None = None
    model: str | None = None
    mechanism: str | None = None
    epsilon: float | None = None
    reranker: str | None = None
    reranker_weight: float | None = None

    def is_about(self, keys: object) -> bool:
        """Say whether the notice holds for a cell, or for anything with a cell's attributes."""
        own = ((getattr(self, key.name), key.name) for key in fields(self)[1:])
        return all(value is None or value == getattr(keys, name) for value, name in own)

    def __str__(self) -> str:
        """Return the text, behind the setting's name if the notice is about one model."""
        if self.model is None:
            return self.text
        privacy = "without DP"
        if self.mechanism != "none":
            privacy = f"under {self.mechanism} at epsilon {self.epsilon:g}"
        return f"{self.model} on {self.dataset} ({self.protocol}), {privacy}: {self.text}"


# A dataset and a protocol.
Place = tuple[str, str]
# Those two, a model and a mechanism: what the cells of one curve share.
Series = tuple[str, str, str, str]


class Cell(NamedTuple):
    """The key of a result, which the docs call a setting. A run is a cell with a seed."""

    dataset: str
    protocol: str
    model: str
    mechanism: str = "none"
    epsilon: float = math.inf
    reranker: str = "none"
    reranker_weight: float = 0.0

    @property
    def place(self) -> Place:
        return self.dataset, self.protocol

    @property
    def series(self) -> Series:
        return self.dataset, self.protocol, self.model, self.mechanism

    @property
    def private(self) -> bool:
        return math.isfinite(self.epsilon)

    @property
    def plain(self) -> Cell:
        """The same cell before its lists were re-ranked."""
        return self._replace(reranker="none", reranker_weight=0.0)

    @property
    def baseline(self) -> Cell:
        """The same model without DP."""
        return Cell(*self.place, self.model)

    @property
    def privacy(self) -> str:
        return f"{self.mechanism} at ε = {self.epsilon:.12g}"

    def __str__(self) -> str:
        text = f"{self.model} under {self.privacy}" if self.private else f"{self.model} without DP"
        if self != self.plain:
            text += f" (re-ranked by {self.reranker} at weight {self.reranker_weight:g})"
        return text


# The columns that name a cell, and a run.
CELL = list(Cell._fields)
RUN = [*CELL, "seed"]


def cells_of(rows: pd.DataFrame) -> list[Cell]:
    """Return the cell that each row of a table belongs to. The re-ranker may be left out."""
    return [*map(Cell, *(rows[key].tolist() for key in CELL if key in rows))]


def rows_of(rows: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    """Return the rows of a table that belong to one cell."""
    return rows[(rows[CELL] == list(cell)).all(axis=1)]


def at(rows: pd.DataFrame, place: Place) -> pd.DataFrame:
    """Return the rows of one dataset and protocol."""
    return rows[(rows["dataset"] == place[0]) & (rows["protocol"] == place[1])]
