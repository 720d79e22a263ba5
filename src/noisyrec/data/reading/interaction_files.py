"""Reading one file of interactions: its users, items, values and times, with the ids as text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from noisyrec.data.interactions import Understood
from noisyrec.data.reading.cells import checked_cells
from noisyrec.data.reading.columns import find_column, interaction_columns, matches, position_of
from noisyrec.data.reading.fill_down import (
    filled_down,
    marks_first_lines,
    warnings_of_empty_cells,
)
from noisyrec.data.reading.formats.any_file import open_table
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.formats.totals import without_totals
from noisyrec.data.reading.item_lists import exploded, guess_separator, split_items
from noisyrec.data.reading.layout import File
from noisyrec.data.reading.other_columns import OtherColumns
from noisyrec.data.reading.row_filter import Rule, Sieve, rules_for
from noisyrec.data.reading.shapes import check_shape
from noisyrec.errors import UserError, naming


@dataclass(frozen=True)
class FileRows:
    # The users before any row was left out.
    everyone: pa.Array
    users: Column
    items: Column
    # Each row's `value`, and its `time` and `order` if they were read.
    numbers: dict[str, np.ndarray]
    feedback: str
    understood: Understood
    warnings: list[str]
    guesses: dict[str, Any]


@contextmanager
def open_interactions(file: File, **options: Any) -> Iterator[tuple[Table, list[str]]]:
    """Open a file whose header has a user and an item, and give any warnings of its shape."""
    columns = file.layout.get("columns", {})
    # A number is no name: it would make a header of any row that happens to hold it.
    named = {role: name for role, name in columns.items() if not name.isdecimal()}

    def recognised(names: Sequence[str]) -> int:
        return sum(bool(matches(role, names, named)) for role in ("user", "item"))

    with open_table(file, recognised, **options) as table:
        is_own_text = table.dialect and "fields" not in file.layout
        yield table, [*table.warnings, *(check_shape(table, columns) if is_own_text else ())]


def read_file(
    file: File, sieve: Sieve, timed: bool, strict: bool, scratch: Path | None, threads: int
) -> FileRows:
    """Read the rows that pass `sieve`. With `timed`, read their time or order too."""
    with open_interactions(file, scratch=scratch, strict=strict) as (table, warnings):
        names, layout, wanted = [name.strip() for name in table.names], table.layout, sieve.wanted
        roles, kind, clocks = _roles(table, names, timed)
        item_names = [names.index("item_name")] if "item_name" in layout.get("fields", ()) else []
        needed = [*(at for role, at in roles.items() if role not in ("time", "order")), *item_names]
        # A rule may name the time, even where the times are not read.
        with_time = ({"time": clocks[0]} if len(clocks) == 1 else {}) | roles
        rules = rules_for(wanted, names, with_time)
        others = [at for at, name in enumerate(names) if name and at not in roles.values()]
        unused = [] if layout.get("fields") else [at for at in others if at not in clocks]
        doubts = OtherColumns(table, unused, kind)

        fills = [position_of("fill_down", name, names, with_time) for name in wanted.filled]
        orders = _column_of_orders(table, names, roles["user"], fills)
        extra = [*roles.values(), *fills, *orders, *(rule.position for rule in rules)]
        cells = table.read(needed, threads, [*extra, *doubts.watched])
        cells = without_totals(cells, [roles["user"], roles["item"]])
        cells = filled_down(table, cells, fills, roles["user"], next(iter(orders), None))
        warnings += warnings_of_empty_cells(names, cells, rules, roles["user"], wanted)

        texts, rewritten = cells[roles["item"]].texts, fills
        if mark := layout.settle("item_separator", lambda: guess_separator(texts, kind, warnings)):
            cells = exploded(cells, roles["item"], split_items(texts, mark))
            rewritten = [*fills, roles["item"]]
        for at in item_names:
            cells[roles["item"]] = _with_names_for_missing_ids(cells[roles["item"]], cells.pop(at))
        if item_names or mark:
            # Last.fm 360K has rows with neither an artist's id nor a name, and a list may be empty.
            rules.append(Rule("", roles["item"], [""], "rows_without_item", is_id=True))
        event_kinds = {names[at]: cells[at].counts() for at in doubts.kinds}
        everyone = cells[roles["user"]].compact().texts
        cells = sieve.sift(table, cells, rules)
        numbers = checked_cells(table, cells, roles, wanted, rewritten)

        settled = {rule.position for rule in rules}
        warnings += doubts.warnings(cells, cells[roles["user"]], wanted, settled)
        if "feedback" in layout.guesses:
            warnings += doubts.overlooked_rating(settled)
        understood = Understood(
            {role: names[at] for role, at in roles.items()},
            {names[at]: table.sample_of(at) for at in others},
            event_kinds,
            bool(mark),
        )
    users, items = cells[roles["user"]], cells[roles["item"]]
    guesses = {} if layout.get("built_in") else layout.guesses
    return FileRows(everyone, users, items, numbers, kind, understood, warnings, guesses)


def _roles(table: Table, names: list[str], timed: bool) -> tuple[dict[str, int], str, list[int]]:
    """Return each role's position, the kind of feedback, and the columns that could be the time."""
    layout = table.layout
    columns: Mapping[str, str] = layout.get("columns", {})
    roles, kind = interaction_columns(names, columns, layout.get("feedback"))
    others = ["" if at in roles.values() else name for at, name in enumerate(names)]
    clocks = matches("time", others, columns)
    wanted = [role for role in ("time", "order") if role in columns] or ["time"]
    for role in wanted if timed else ():
        if len(found := matches(role, others, columns)) != 1:
            with naming("a split by time needs times"):
                find_column(role, names, columns)
                raise UserError("their column has another role too. Name each under `columns`.")
        roles[role] = found[0]
    layout.roles = {names[at]: role for role, at in roles.items()}
    if roles.keys() - columns.keys() and layout.get("layout") != "lists":
        layout.guesses["columns"] = {role: names[at] for role, at in roles.items()} | dict(columns)
    if kind == "events":
        layout.settle("feedback", lambda: kind)
    return roles, kind, clocks


def _column_of_orders(table: Table, names: list[str], user: int, fills: Sequence[int]) -> list[int]:
    """Return the position that `fill_within` names. It is guessed where users are filled."""

    def guess() -> str | None:
        users = table.sample_of(user)
        fitting = (at for at in range(len(names)) if marks_first_lines(table.sample_of(at), users))
        return next((names[at] for at in fitting if names[at]), None) if user in fills else None

    name = table.layout.settle("fill_within", guess) if fills else None
    return [position_of("fill_within", name, names, {})] if name else []


def _with_names_for_missing_ids(ids: Column, names: Column) -> Column:
    both = Column.joined([ids.encoded(), names.encoded()])
    by_id, by_name = np.split(both.codes, 2)
    return replace(both, codes=np.where(ids.holds(""), by_name, by_id))
