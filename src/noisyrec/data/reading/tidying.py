"""Tidying an export into a row for each pair: lists in a cell, totals and cells left empty."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import positions_of, shown
from noisyrec.data.reading.formats.table import TOTAL, Column, Table, evaluated, rows_of
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.row_filter import RowFilter, Rule
from noisyrec.errors import UserError

SEPARATORS = (",", ";", "|", "\n", " ")
_SAMPLE = 2000
# As JSON, Parquet, Python and PostgreSQL write a list.
_BRACKETED = r"(?s)^(\[.*\]|\{[^:]*\}|)$"
_THOUSANDS = re.compile(r"\d{1,3}([, ]\d{3}){1,4}")


def guess_separator(texts: pa.Array, feedback: str, warnings: list[str]) -> str:
    """Guess what separates the items in a cell, or "" if a cell is one item.

    Only lists in brackets and plain lists of ids are taken apart. Others add to `warnings`.
    """
    if pc.all(pc.match_substring_regex(texts, _BRACKETED)).as_py():
        # NumPy writes no commas.
        for mark in (",", " "):
            if pc.any(pc.match_substring(texts, mark)).as_py():
                return mark
    for one in SEPARATORS:
        several = texts.filter(pc.match_substring(texts, one))
        sample = several[:: max(1, len(several) // _SAMPLE)]
        lists = [[*filter(None, map(str.strip, cell.split(one)))] for cell in sample.to_pylist()]
        are_ids, are_most = _are_ids(lists), 2 * len(several) >= len(texts)
        sizes = set(map(len, lists))
        # An id of several parts has a fixed number of them, and a list has no one score.
        is_plain = are_ids and are_most and len(sizes) > 2 and feedback == "events"
        if is_plain and not all(map(_THOUSANDS.fullmatch, sample.to_pylist())):
            return one
        if are_ids or (4 * len(several) >= len(texts) and _repeat(lists)):
            warnings.append(
                f"An item such as {shown(sample[0].as_py())} looks like a list, and counts as one "
                f"item. If it is a list, set {setting('item_separator', one)}; "
                'if not, set it to "".'
            )
            break
    return ""


def _split(texts: pa.Array, separator: str) -> pa.ListArray:
    """Split each cell by itself: as a list if it is in brackets, and otherwise at `separator`."""
    plain, is_list = pc.split_pattern(texts, separator), pc.match_substring_regex(texts, _BRACKETED)
    inner = pc.if_else(is_list, pc.utf8_slice_codeunits(texts, 1, -1), None)
    if separator == " ":
        spaced = pc.replace_substring_regex(inner, r"\s+", ",")
        quoted = pc.replace_substring_regex(inner, r"'\s+'", "','")
        inner = pc.if_else(pc.match_substring_regex(inner, "^'|,"), quoted, spaced)
    items = evaluated(inner, "TRY_CAST('[' || t || ']' AS VARCHAR[])").cast(plain.type)
    if pc.any(pc.match_substring_regex(items.flatten(), r"^[\[{(].*[\]})]$")).as_py():
        raise UserError(
            f"its items are lists of records, such as {shown(texts[-1].as_py())}. "
            "Write a row for each pair, as pandas' json_normalize does."
        )
    if pc.index(items.flatten(), "...").as_py() >= 0:
        raise UserError("its lists are cut short with '...'. Write a row for each pair.")
    return pc.coalesce(items, plain)


def _are_ids(lists: Sequence[Sequence[str]]) -> bool:
    """Say whether all parts are one word with a digit, and have the same letters or length."""
    items = {item for one in lists for item in one}
    if max(map(len, lists), default=0) < 2:
        return False
    if not all(re.search(r"\d", item) and " " not in item for item in items):
        return False
    return len({re.sub(r"\d", "", item) for item in items}) == 1 or len(set(map(len, items))) == 1


def _repeat(lists: Sequence[Sequence[str]]) -> bool:
    """Say whether a few parts recur in any place, as items do and the words of titles do not."""
    lists = [one for one in lists if one]
    firsts, later = {one[0] for one in lists}, {item for one in lists for item in one[1:]}
    are_few = 3 * len(firsts | later) <= sum(map(len, lists))
    return bool(lists) and are_few and 2 * len(firsts & later) > len(firsts)


def exploded(cells: Mapping[int, Column], at: int, separator: str) -> dict[int, Column]:
    """Give each listed item a row. A list without items leaves one row, whose item is empty."""
    lists = _split(cells[at].texts, separator)
    listed = Column.joined([lists.flatten().dictionary_encode(null_encoding="encode")])
    is_item = ~listed.holds("")
    sizes = np.bincount(np.asarray(lists.value_parent_indices())[is_item], minlength=len(lists))
    starts = np.cumsum(sizes) - sizes
    nothing = pa.array([""]).dictionary_encode()
    items = Column.joined([listed.where(is_item).encoded(), nothing])
    starts[sizes == 0] = len(items.codes) - 1
    per_row = np.maximum(sizes, 1)[cells[at].codes]
    rows = np.repeat(np.arange(len(per_row)), per_row)
    places = np.repeat(starts[cells[at].codes] - (np.cumsum(per_row) - per_row), per_row)
    others = {other: column.where(rows) for other, column in cells.items() if other != at}
    return others | {at: items.where(places + np.arange(len(rows))).compact()}


def without_totals(cells: dict[int, Column], ids: Sequence[int]) -> dict[int, Column]:
    """Leave out each row whose ids all say `Total` or are empty, wherever it stands.

    Where all are empty it has to be the first or the last row: others are a fault to report.
    """
    is_empty = np.logical_and.reduce([cells[at].holds("") for at in ids])
    is_empty[[0, -1]] = False
    kept = is_empty
    for column in (cells[at] for at in ids):
        labels = pc.match_substring_regex(column.texts, f"(?i)^(|-|{TOTAL.pattern})$")
        kept = kept | ~np.asarray(labels)[column.codes]
    return rows_of(cells, kept) if kept.any() else cells


def filled(column: Column, groups: Column | None) -> Column:
    """Give each empty cell the last value above it in its own group, whatever lies between."""
    keys = np.zeros_like(column.codes) if groups is None else groups.codes
    order = np.argsort(keys, kind="stable")
    keeps_own = ~column.holds("")[order] | (np.diff(keys[order], prepend=-1) != 0)
    if groups is not None:
        keeps_own |= groups.holds("")[order]
    sources = np.empty_like(order)
    sources[order] = order[np.maximum.accumulate(np.where(keeps_own, np.arange(len(order)), 0))]
    return column.where(sources).compact()


def column_of_orders(table: Table, user: int, fills: list[int]) -> list[int]:
    """List the position that `fill_within` names, if any. It is guessed where users are filled."""
    names = table.names
    named = (at for at, name in enumerate(names) if name and user in fills)
    fitting = (at for at in named if marks_first_lines(table.sample_of(at), table.sample_of(user)))
    name = table.layout.settle("fill_within", lambda: next((names[at] for at in fitting), None))
    return positions_of("fill_within", [name], names, {}) if fills else []


def filled_down(
    table: Table, cells: dict[int, Column], positions: list[int], user: int, order: list[int]
) -> dict[int, Column]:
    """Fill the columns at `positions`, but never from another user's row.

    `order` lists the column that is alike on all lines of one order, if any. Without one, a
    line that lacks its user goes to whoever is above it, which a release refuses.
    """
    cells, orders = dict(cells), cells[order[0]] if order else None
    if user in positions and cells[user].holds("").any():
        if orders is None and table.layout.strict:
            raise UserError(
                "`fill_down` gives a line without a user to the user above it, so one user's line "
                "could take another's. Name the column that is alike on all lines of an order, as "
                "in `fill_within: order_id`, or write the user on every line."
            )
        cells[user] = filled(cells[user], orders)
    if orders is not None:
        _refuse_shared_orders(orders, cells[user])
    groups = cells[user] if orders is None else orders
    return cells | {at: filled(cells[at], groups) for at in positions if at != user}


def _refuse_shared_orders(orders: Column, users: Column) -> None:
    owners = np.zeros(len(orders.texts), users.codes.dtype)
    owners[orders.codes] = users.codes
    if (shared := (owners[orders.codes] != users.codes) & ~orders.holds("")).any():
        raise UserError(
            f"the lines of {shown(orders.text(shared.argmax()))} under `fill_within` have several "
            "users. Name a column with each order's own id."
        )


def marks_first_lines(groups: Sequence[str], cells: Sequence[str]) -> bool:
    """Say whether `cells` is filled just on each group's first line, and some have more."""
    firsts = [at == 0 or group != groups[at - 1] for at, group in enumerate(groups)]
    is_grouped = all(groups) and not all(firsts) and sum(firsts) == len(set(groups))
    return is_grouped and firsts == list(map(bool, cells))


def is_on_first_lines(column: Column, users: Column) -> bool:
    """Say whether a column has empty cells, and hardly any where the user changes."""
    empty = column.holds("")
    return bool(empty.any() and empty[np.diff(users.codes, prepend=-1) != 0].mean() < 0.05)


def warnings_of_empty_cells(
    table: Table, cells: Mapping[int, Column], rules: list[Rule], user: int, row_filter: RowFilter
) -> Iterator[str]:
    """Warn of empty cells under `where` and `drop`, unless the source says what they mean."""
    settled = {rule.position for rule in rules if "" in rule.values}
    for rule in rules if row_filter.fill_down is None else ():
        if rule.key not in ("where", "drop") or rule.is_id or rule.position in settled:
            continue
        name, column = table.names[rule.position], cells[rule.position]
        if not (rule.values and (rows := column.holds("").sum())):
            continue
        effect = "`where` leaves them out" if rule.key == "where" else "`drop` keeps them"
        start = f"{shown(name)} is empty in {rows:,} rows, so {effect}."
        if is_on_first_lines(column, cells[user]):
            yield (
                f"{start} If it is filled in on an order's first line only, set "
                f"{setting('fill_down', [name])}; if not, set it to []."
            )
        elif rule.key == "where":
            yield (
                f'{start} To keep them, list "" there too; if they should go, set '
                f"{row_filter.also_dropping({name: ['']})}."
            )
