"""Columns that an export fills in on the first line of an order or a product only."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.row_filter import RowFilter, Rule
from noisyrec.errors import UserError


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


def filled_down(
    table: Table,
    cells: Mapping[int, Column],
    positions: Sequence[int],
    user: int,
    order: int | None,
) -> dict[int, Column]:
    """Fill the columns at `positions`, but never from another user's row.

    `order` is the column that says which lines belong together. Only with it do the users of lines
    without one follow from those users' own lines.
    """
    cells, orders = dict(cells), None if order is None else cells[order]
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
    names: Sequence[str],
    cells: Mapping[int, Column],
    rules: Sequence[Rule],
    user: int,
    wanted: RowFilter,
) -> Iterator[str]:
    """Warn of empty cells under `where` and `drop`, unless the source says what they mean."""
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
