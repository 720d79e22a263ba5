"""A dataset as it was read, before any pair is merged or filtered."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from noisyrec.data.index import Index


@dataclass(frozen=True)
class Entries:
    """Holds rows as arrays of one length. A pair of user and item may occur more than once."""

    users: np.ndarray
    items: np.ndarray
    # The rating or the count; 1 for a bare event.
    values: np.ndarray
    # Which file or period the row came from, from 0.
    origins: np.ndarray

    def __len__(self) -> int:
        return len(self.users)

    def where(self, kept: np.ndarray) -> "Entries":
        return Entries(self.users[kept], self.items[kept], self.values[kept], self.origins[kept])


@dataclass(frozen=True)
class Understood:
    """Records what the reader made of a file's columns, so that `init` can show it."""

    # Each role's column, and the first cells of each other column.
    columns: dict[str, str]
    ignored: dict[str, list[str]]
    # For each column that looks like a kind of event, the rows that hold each value.
    event_kinds: dict[str, dict[str, int]]
    # Whether a cell lists several items, of which each became a row.
    has_item_lists: bool = False


@dataclass(frozen=True)
class Interactions:
    """Holds the rows of a source that pass its filters, and how they were read."""

    index: Index
    rows: Entries
    feedback: str
    # Microseconds since 1970, for each row, if they were asked for.
    times: np.ndarray | None
    # Of the first file.
    understood: Understood
    # The rows that were read and are not among `rows`, by their column in `datasets.parquet`.
    dropped: dict[str, int]
    # Those of whom no row is left.
    users_not_selected: int
    warnings: list[str]
    # For each row, if `columns.order` was read: a number that is larger in a user's later rows.
    order: np.ndarray | None = None
    # The source's settings that were open, as they were guessed.
    guesses: dict[str, Any] = field(default_factory=dict)
    # The keys of those on which the files of a ready-made split differ.
    disputed: list[str] = field(default_factory=list)

    def sides(self) -> list[tuple[str, pa.Array, np.ndarray]]:
        """Give the users and then the items: the role, the ids, and each row's number."""
        index, rows = self.index, self.rows
        return [("user", index.users, rows.users), ("item", index.items, rows.items)]

    def where(self, kept: np.ndarray) -> "Interactions":
        """Keep the marked rows, with their times and their order."""
        times, order = (None if one is None else one[kept] for one in (self.times, self.order))
        return replace(self, rows=self.rows.where(kept), times=times, order=order)
