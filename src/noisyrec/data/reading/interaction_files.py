"""Reading one or more files of interactions, ids as text."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from noisyrec.data.index import Index, in_hash_order
from noisyrec.data.interactions import Entries, Interactions, Understood
from noisyrec.data.reading import warning_signs
from noisyrec.data.reading.cells import checked_cells
from noisyrec.data.reading.columns import find_column, interaction_columns, matches
from noisyrec.data.reading.fill_down import filled_down, warnings_of_empty_cells
from noisyrec.data.reading.formats.any_file import open_table
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.formats.totals import without_totals
from noisyrec.data.reading.item_lists import ItemLists, exploded, find_item_lists
from noisyrec.data.reading.other_columns import OtherColumns
from noisyrec.data.reading.row_filter import RowFilter, Rule, Sieve, position_of, rules_for
from noisyrec.data.reading.shapes import check_shape
from noisyrec.data.reading.times import look_like_times
from noisyrec.errors import UserError, naming


@dataclass(frozen=True)
class _File:
    # The users before any row was left out.
    everyone: pa.Array
    users: Column
    items: Column
    values: np.ndarray
    times: np.ndarray | None
    feedback: str
    understood: Understood
    warnings: list[str]


def read_interactions(
    files: Sequence[Mapping[str, Any]],
    columns: Mapping[str, str],
    feedback: str | None,
    scratch: Path | None = None,
    threads: int = 1,
    row_filter: RowFilter | None = None,
    timed: bool = False,
) -> Interactions:
    """Each file is a `path` and a `layout`. `columns` names those that have no usual name."""
    sieve = Sieve(row_filter or RowFilter())
    read = [_read(file, columns, feedback, scratch, threads, sieve, timed) for file in files]
    if len({one.feedback for one in read}) > 1:
        kinds = (
            f"{file['path']} holds {one.feedback}" for file, one in zip(files, read, strict=True)
        )
        raise UserError(
            f"{', '.join(kinds)}. Give them the same columns, or set `feedback: events`."
        )
    user_ids, users = _numbered([one.users for one in read])
    item_ids, items = _numbered([one.items for one in read])
    n_users = len(pa.concat_arrays([one.everyone for one in read]).unique())
    origins = np.repeat(np.arange(len(files), dtype=np.int8), [len(one.values) for one in read])
    warnings = [*(warning for one in read for warning in one.warnings), *sieve.idle_values()]
    data = Interactions(
        Index(user_ids, item_ids),
        Entries(users, items, np.concatenate([one.values for one in read]), origins),
        read[0].feedback,
        np.concatenate([one.times for one in read if one.times is not None]) if timed else None,
        read[0].understood,
        dict(sieve.dropped),
        n_users - len(user_ids),
        list(dict.fromkeys(warnings)),
    )
    del read
    return replace(data, warnings=[*data.warnings, *warning_signs.of_rows(data, sieve.wanted)])


def feedback_of(file: Mapping[str, Any], columns: Mapping[str, str]) -> str:
    """What the file holds, from its header alone."""
    with _opened(file, columns, None, names_only=True) as (table, _):
        return interaction_columns(table.names, columns, None)[1]


@contextmanager
def _opened(
    file: Mapping[str, Any], columns: Mapping[str, str], scratch: Path | None, **options: bool
) -> Iterator[tuple[Table, list[str]]]:
    def recognised(names: Sequence[str]) -> int:
        # A number is no name: it would make a header of any row that happens to hold it.
        named = {role: name for role, name in columns.items() if not name.isdecimal()}
        return sum(bool(matches(role, names, named)) for role in ("user", "item"))

    with naming(file["path"]), tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = open_table(Path(file["path"]), Path(folder), file["layout"], recognised, **options)
        is_own_text = table.layout and "fields" not in file["layout"]
        yield table, [*table.warnings, *(check_shape(table, columns) if is_own_text else ())]


def _read(
    file: Mapping[str, Any],
    columns: Mapping[str, str],
    feedback: str | None,
    scratch: Path | None,
    threads: int,
    sieve: Sieve,
    timed: bool,
) -> _File:
    with _opened(file, columns, scratch) as (table, warnings):
        names, layout = [name.strip() for name in table.names], file["layout"]
        roles, kind = interaction_columns(names, columns, feedback)
        item_names = [names.index("item_name")] if "item_name" in layout.get("fields", ()) else []
        needed = [*roles.values(), *item_names]
        others = ["" if at in needed else name for at, name in enumerate(names)]
        clocks = matches("time", others, columns)
        if timed and len(clocks) != 1:
            _no_time(names, columns)
        # A rule may name the time, even where the times are not read.
        with_time = roles | ({"time": clocks[0]} if len(clocks) == 1 else {})
        rules = rules_for(sieve.wanted, names, with_time)
        roles = with_time if timed else roles
        unused = [at for at, name in enumerate(others) if name and at not in clocks]
        doubts = OtherColumns(table, [] if "fields" in layout else unused, kind)

        filled = filter(None, sieve.wanted.fill_down or ())
        fills = [position_of("fill_down", name, names, with_time) for name in filled]
        extra = [*roles.values(), *fills, *(rule.position for rule in rules), *doubts.watched]
        cells = without_totals(table.read(needed, threads, extra), [roles["user"], roles["item"]])
        cells = filled_down(cells, fills, roles["user"])
        warnings += warnings_of_empty_cells(names, cells, rules, roles["user"], sieve.wanted)
        lists = ItemLists()
        if "fields" not in layout:
            separator = layout.get("item_separator")
            lists = find_item_lists(cells[roles["item"]].texts, separator, kind != "events")
        warnings += lists.warnings
        rewritten = fills
        if lists.items is not None:
            cells, rewritten = exploded(cells, roles["item"], lists.items), [*fills, roles["item"]]
        for at in item_names:
            cells[roles["item"]] = _with_names_for_missing_ids(cells[roles["item"]], cells.pop(at))
        if item_names or lists.items is not None:
            # Last.fm 360K has rows with neither an artist's id nor a name, and a list may be empty.
            rules.append(Rule("", roles["item"], [""], "rows_without_item", is_id=True))
        event_kinds = {names[at]: cells[at].counts() for at in doubts.kinds}
        everyone = cells[roles["user"]]
        cells = sieve.sift(table, cells, rules)
        values, times = checked_cells(table, cells, roles, layout, sieve.wanted, rewritten)

        settled = {rule.position for rule in rules}
        warnings += doubts.warnings(cells, cells[roles["user"]], sieve.wanted, settled)
        if kind == "events" and not feedback:
            warnings += doubts.overlooked_rating(settled)
        like_times = (at for at in unused if look_like_times(names[at], table.sample_of(at)))
        clock = clocks[0] if clocks else next(like_times, None)
        understood = Understood(
            {role: names[at] for role, at in roles.items()},
            [name for at, name in enumerate(others) if name and at not in roles.values()],
            event_kinds,
            None if clock is None else (names[clock], table.sample_of(clock)),
            lists.items is not None,
        )
    users, items = cells[roles["user"]], cells[roles["item"]]
    return _File(everyone.compact().texts, users, items, values, times, kind, understood, warnings)


def _no_time(names: Sequence[str], columns: Mapping[str, str]) -> NoReturn:
    with naming("a split by time needs times"):
        find_column("time", names, columns)
        raise UserError("their column has another role too. Name each under `columns`.")


def _with_names_for_missing_ids(ids: Column, names: Column) -> Column:
    both = Column.joined([ids.encoded(), names.encoded()])
    by_id, by_name = np.split(both.codes, 2)
    return replace(both, codes=np.where(ids.holds(""), by_name, by_id))


def _numbered(columns: Sequence[Column]) -> tuple[Any, np.ndarray]:
    whole = Column.joined([column.encoded() for column in columns])
    ids, numbers = in_hash_order(whole.texts)
    return ids, numbers[whole.codes]
