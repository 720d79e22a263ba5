"""Reading one file of interactions: its users, items, values and times, with the ids as text."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.interactions import Understood
from noisyrec.data.reading import tidying, warning_signs
from noisyrec.data.reading.columns import (
    bare_name,
    find_column,
    interaction_columns,
    matches,
    positions_of,
    shown,
)
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.layout import File, setting
from noisyrec.data.reading.numbers import advice, is_ambiguous
from noisyrec.data.reading.opening import open_interactions
from noisyrec.data.reading.row_filter import RowFilter, Rule
from noisyrec.data.reading.times import NO_TIME, guess_time_format, parse_times
from noisyrec.errors import UserError, naming

# More texts than these are no stand-ins for a missing value: the column is spelled another way.
MAX_STAND_INS = 5


@dataclass
class _CellReader:
    """Reads the cells of a file's roles, and collects the rows that cannot be read."""

    table: Table
    cells: Mapping[int, Column]
    roles: Mapping[str, int]
    # The positions of the columns that are no longer as in the file, so cannot find a row there.
    rewritten: Collection[int]
    _problems: list[str] = field(default_factory=list)

    def read(self, row_filter: RowFilter) -> dict[str, np.ndarray]:
        """Return each row's `value`, which is 1 for an event, and any `time` and `order`."""
        columns = {role: self.cells[at] for role, at in self.roles.items()}
        drop = {
            role: self._unread(role, np.asarray(pc.equal(columns[role].texts, "")))
            for role in ("user", "item")
            if columns[role].holds("").any()
        }
        users, unrated = columns["user"], list[str]()
        found = {"value": np.ones(len(users.codes), np.float32)}
        for role in columns.keys() & {"rating", "count"}:
            numbers, unrated = self._numbers(role)
            if role == "count" and (numbers < 0).any():
                self._problems.append(self._describe(role, numbers < 0, "a negative count"))
                drop[role] = ["<0"]
            found["value"] = numbers[columns[role].codes]
        if "time" in columns:
            column, layout = columns["time"], self.table.layout
            zones = layout.get("zones")
            spelling = layout.settle("time_format", lambda: guess_time_format(column.texts, zones))
            times = parse_times(column.texts, spelling, zones)
            fix = 'Give its format in strftime\'s terms under `time_format`, such as "%d/%m/%y".'
            drop["time"] = self._unread("time", times == NO_TIME, fix)
            found["time"] = times[column.codes]
        if "order" in columns:
            places = self.table.numbers(columns["order"].texts.to_pylist(), large=True)
            fix = "Write plain numbers, or name a column of dates as the `time`."
            drop["order"] = self._unread("order", np.isnan(places), fix)
            found["order"] = places[columns["order"].codes]
        if not self._problems:
            return found
        drop = {role: values for role, values in drop.items() if values}
        fixes = [row_filter.also_dropping(drop)] if drop else []
        fixes += [setting("unrated", [*(row_filter.unrated or ()), *unrated])] if unrated else []
        is_sparse = users.text(0) and users.holds("").mean() > 0.5
        note = " If an empty cell repeats the user above, list it under `fill_down`."
        raise UserError(
            f"{'; '.join(self._problems)}. Mend such rows, or leave them out with "
            f"{' and '.join(fixes)}.{note if is_sparse else ''}"
        )

    def _numbers(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Return the number of each distinct rating or count, and the texts that are none."""
        texts = self.cells[self.roles[role]].texts.to_pylist()
        numbers = self.table.numbers(texts, large=role == "count")
        bad = np.isnan(numbers)
        if (doubtful := bad & np.array(list(map(is_ambiguous, texts)))).any():
            raise UserError(f"{self._describe(role, doubtful)}. {advice(texts[doubtful.argmax()])}")
        fix = "Write plain numbers, such as 4.5, or set `feedback: events` to ignore the column."
        are_words = bad.all() and len(texts) <= MAX_STAND_INS
        if are_words and (liked := list(filter(warning_signs.shows_liking, texts))):
            kept = setting("where", {self.table.names[self.roles[role]]: liked})
            fix = f"These are kinds of event, and no {role}. Set `feedback: events` and {kept}."
        return numbers, self._unread(role, bad, fix)

    def _unread(self, role: str, bad: np.ndarray, fix: str = "") -> list[str]:
        """Return the texts that `bad` marks, or refuse with `fix` if they are too many to drop."""
        column = self.cells[self.roles[role]]
        if column.holds("").all():
            fix = "The column is empty. Name another under `columns`."
        if bad.all() or bad.sum() > MAX_STAND_INS:
            raise UserError(f"{self._describe(role, bad)}. {fix}")
        if bad.any():
            self._problems.append(self._describe(role, bad))
        return column.texts.filter(bad).to_pylist()

    def _describe(self, role: str, bad: np.ndarray, problem: str = "") -> str:
        """Say where the first faulty row is. `bad` marks the faulty texts of the role's column."""
        own = self.roles[role]
        rows = bad[self.cells[own].codes]
        findable = (at for at in self.roles.values() if at == own or at not in self.rewritten)
        texts = {at: self.cells[at].text(int(rows.argmax())) for at in findable}
        usual = f"the {role} {shown(texts[own])}" if texts[own] else f"no {role}"
        more = f" ({rows.sum():,} such rows)" if rows.sum() > 1 else ""
        return f"{self.table.place_of(texts)} has {problem or usual}{more}"


@dataclass(frozen=True)
class FileRows:
    """Holds the rows of one file that pass its filters, with the ids still as text."""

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


def read_file(file: File, row_filter: RowFilter, timed: bool, **options: Any) -> FileRows:
    """Read the rows that pass `row_filter`. With `timed`, read their time or order too."""
    with open_interactions(file, **options) as (table, warnings):
        names, layout = table.names, table.layout
        roles, kind, clocks = _roles(table, timed)
        user, item = roles["user"], roles["item"]
        item_names = [names.index("item_name")] if "item_name" in layout.get("fields", ()) else []
        needed = [*(at for role, at in roles.items() if role not in ("time", "order")), *item_names]
        # A rule may name the time, even where the times are not read.
        with_time = ({"time": clocks[0]} if len(clocks) == 1 else {}) | roles
        rules = row_filter.rules(names, with_time)
        fills = positions_of("fill_down", row_filter.fill_down, names, with_time)
        orders = tidying.column_of_orders(table, user, fills)

        free = ["" if at in roles.values() else name for at, name in enumerate(names)]
        others = {at: table.sample_of(at) for at, name in enumerate(free) if name}
        unused = [] if layout.get("fields") else [at for at in others if at not in clocks]
        # Only these are read in full, for their warnings. A rating says by itself what a row means.
        doubted = unused if kind != "ratings" else []
        kinds = [at for at in doubted if warning_signs.holds_kinds(names[at], others[at])]
        amounts = [at for at in doubted if bare_name(names[at]) in warning_signs.QUANTITY_NAMES]
        ruled = [rule.position for rule in rules]
        cells = table.read(needed, [*roles.values(), *fills, *orders, *ruled, *kinds, *amounts])
        cells = tidying.without_totals(cells, [user, item])
        cells = tidying.filled_down(table, cells, fills, user, orders)
        warnings += tidying.warnings_of_empty_cells(table, cells, rules, user, row_filter)

        guess = partial(tidying.guess_separator, cells[item].texts, kind, warnings)
        if mark := layout.settle("item_separator", guess):
            cells = tidying.exploded(cells, item, mark)
        for at in item_names:
            cells[item] = _with_names_for_missing_ids(cells[item], cells.pop(at))
        if item_names or mark:
            # Last.fm 360K has rows with neither an artist's id nor a name, and a list may be empty.
            rules.append(Rule("", item, [""], "item"))
        understood = Understood(
            {role: names[at] for role, at in roles.items()},
            {names[at]: sample for at, sample in others.items()},
            {names[at]: cells[at].counts() for at in kinds},
            bool(mark),
        )
        everyone = cells[user].compact().texts
        cells = row_filter.sift(table, cells, rules)
        rewritten = [*fills, item] if mark else fills
        numbers = _CellReader(table, cells, roles, rewritten).read(row_filter)

        for at in (at for at in kinds if at not in ruled):
            warnings += warning_signs.of_kinds(names[at], cells[at], cells[user], row_filter)
        for at in (at for at in amounts if at not in ruled):
            warnings += warning_signs.of_returns(names[at], cells[at], row_filter)
        if "feedback" in layout.guesses:
            rest = {names[at]: others[at] for at in unused if at not in (*ruled, *kinds, *amounts)}
            warnings += warning_signs.of_overlooked_rating(rest)
    users, items = cells[user], cells[item]
    guesses = {} if layout.get("built_in") else layout.guesses
    return FileRows(everyone, users, items, numbers, kind, understood, warnings, guesses)


def _roles(table: Table, timed: bool) -> tuple[dict[str, int], str, list[int]]:
    """Return each role's position, the kind of feedback, and the columns that could be the time."""
    names, layout, columns = table.names, table.layout, table.layout.get("columns", {})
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


def _with_names_for_missing_ids(ids: Column, names: Column) -> Column:
    both = Column.joined([ids.encoded(), names.encoded()])
    by_id, by_name = np.split(both.codes, 2)
    return replace(both, codes=np.where(ids.holds(""), by_name, by_id))
