"""One cell of a study's grid, and how it is named for a reader."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # Planning needs no pandas.
    import pandas as pd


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
