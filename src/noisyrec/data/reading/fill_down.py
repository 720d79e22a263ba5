"""Columns that an export fills in on the first line of an order only."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import Column
from noisyrec.data.reading.row_filter import RowFilter, Rule, setting


def filled_down(
    cells: Mapping[int, Column], positions: Sequence[int], user: int
) -> dict[int, Column]:
    """An empty cell takes the value above it, but never from another user's row."""
    filled = dict(cells)
    for at in sorted(positions, key=lambda at: at != user):
        keeps_own = ~filled[at].holds("")
        if at != user:
            keeps_own |= _starts_of(filled[user])
        sources = np.maximum.accumulate(np.where(keeps_own, np.arange(len(keeps_own)), 0))
        filled[at] = filled[at].where(sources).compact()
    return filled


def _starts_of(users: Column) -> np.ndarray:
    return np.diff(users.codes, prepend=-1) != 0


def is_on_first_lines(column: Column, users: Column) -> bool:
    """Whether it has empty cells, and hardly any where the user changes."""
    empty = column.holds("")
    return bool(empty.any() and empty[_starts_of(users)].mean() < 0.05)


def warnings_of_empty_cells(
    names: Sequence[str],
    cells: Mapping[int, Column],
    rules: Sequence[Rule],
    user: int,
    wanted: RowFilter,
) -> Iterator[str]:
    """For `where` and `drop`, unless the source says what an empty cell means."""
    settled = {rule.position for rule in rules if "" in rule.values}
    for rule in rules:
        if rule.key not in ("where", "drop") or rule.is_id or rule.position in settled:
            continue
        name, column = names[rule.position], cells[rule.position]
        if not (rule.values and (rows := column.holds("").sum())):
            continue
        effect = "`where` leaves them out" if rule.key == "where" else "`drop` keeps them"
        start = f"{shown(name)} is empty in {rows:,} rows, so {effect}."
        if wanted.fill_down is None and is_on_first_lines(column, cells[user]):
            yield (
                f"{start} If it is filled in on an order's first line only, set "
                f"{setting('fill_down', [name])}; if not, set it to []."
            )
        elif wanted.fill_down is None and rule.key == "where":
            yield (
                f'{start} To keep them, list "" there too; if they should go, set '
                f"{wanted.also_dropping({name: ['']})}."
            )
