"""Reading one or more files of interactions, ids as text."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from noisyrec.data.columns import interaction_columns, matches
from noisyrec.data.index import Index, in_hash_order
from noisyrec.data.numbers import advice, parse_numbers
from noisyrec.data.tables import Column, Table, open_table
from noisyrec.errors import UserError, naming


@dataclass(frozen=True)
class Rows:
    """Arrays of one length. A pair may occur more than once."""

    users: np.ndarray
    items: np.ndarray
    # The rating or the count; 1 for a bare event.
    values: np.ndarray
    # Which of the files the row came from.
    files: np.ndarray

    def __len__(self) -> int:
        return len(self.users)

    def where(self, kept: np.ndarray) -> "Rows":
        return Rows(self.users[kept], self.items[kept], self.values[kept], self.files[kept])


@dataclass(frozen=True)
class Interactions:
    index: Index
    rows: Rows
    feedback: str
    # What was understood of the first file: each role's column, and the other columns.
    columns: dict[str, str]
    ignored: list[str]
    # Last.fm 360K has rows with neither an artist's id nor a name.
    rows_without_item: int


def read_interactions(
    files: Sequence[Mapping[str, Any]],
    columns: Mapping[str, str],
    feedback: str | None,
    scratch: Path | None = None,
    threads: int = 1,
) -> Interactions:
    """Each file is a `path` and a `layout`. `columns` names those that have no usual name."""
    users, items, values, kinds, nameless, understood = [], [], [], {}, 0, []
    for file in files:
        with _opened(file, columns, scratch) as table:
            positions, kinds[file["path"]] = interaction_columns(table.names, columns, feedback)
            if "item_name" in file["layout"].get("fields", ()):
                positions["item_name"] = table.names.index("item_name")
            cells = dict(zip(positions, table.read([*positions.values()], threads), strict=True))
            if "item_name" in cells:
                cells, dropped = _with_names_for_missing_ids(cells)
                nameless += dropped
            values.append(_checked_values(table, positions, cells))
        users.append(cells["user"])
        items.append(cells["item"])
        understood.append((table.names, positions))
    if len(set(kinds.values())) > 1:
        found = ", ".join(f"{path} holds {kind}" for path, kind in kinds.items())
        raise UserError(f"{found}. Give them the same columns, or set `feedback: events`.")
    (user_ids, user_numbers), (item_ids, item_numbers) = _numbered(users), _numbered(items)
    origins = np.repeat(np.arange(len(files), dtype=np.int8), [len(part) for part in values])
    names, positions = understood[0]
    return Interactions(
        Index(user_ids, item_ids),
        Rows(user_numbers, item_numbers, np.concatenate(values), origins),
        next(iter(kinds.values())),
        {role: names[at].strip() for role, at in positions.items()},
        [name.strip() for at, name in enumerate(names) if at not in positions.values() and name],
        nameless,
    )


def feedback_of(file: Mapping[str, Any], columns: Mapping[str, str]) -> str:
    """What the file holds, from its header alone."""
    with _opened(file, columns, None, names_only=True) as table:
        return interaction_columns(table.names, columns, None)[1]


@contextmanager
def _opened(
    file: Mapping[str, Any], columns: Mapping[str, str], scratch: Path | None, **options: bool
) -> Iterator[Table]:
    def recognised(names: Sequence[str]) -> int:
        return sum(bool(matches(role, names, columns)) for role in ("user", "item"))

    with naming(file["path"]), tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield open_table(Path(file["path"]), Path(folder), file["layout"], recognised, **options)


def _with_names_for_missing_ids(cells: dict[str, Column]) -> tuple[dict[str, Column], int]:
    ids, names = cells["item"], cells.pop("item_name")
    both = Column.joined([ids.encoded(), names.encoded()])
    by_id, by_name = np.split(both.codes, 2)
    cells["item"] = replace(both, codes=np.where(ids.is_empty(), by_name, by_id))
    named = ~cells["item"].is_empty()
    return {role: column.where(named) for role, column in cells.items()}, int((~named).sum())


def _checked_values(
    table: Table, positions: Mapping[str, int], cells: Mapping[str, Column]
) -> np.ndarray:
    def fault(rows: np.ndarray, problem: str) -> UserError:
        row = int(rows.argmax())
        place = table.place_of({positions[role]: cells[role].text(row) for role in cells})
        return UserError(f"{place} {problem}")

    for role, column in cells.items():
        if (empty := column.is_empty()).any():
            raise fault(empty, f"has no {role}. Fill it in, or remove the line.")
        broken = np.array(["\n" in text for text in column.texts.to_pylist()])
        if broken.any() and table.layout:
            raise fault(broken[column.codes], "opens a double quote that it does not close.")
    for role in cells.keys() & {"rating", "count"}:
        column = cells[role]
        values = parse_numbers(column.texts.to_pylist(), table.decimal, role == "count")[
            column.codes
        ]
        if (bad := np.isnan(values)).any():
            text = column.text(int(bad.argmax()))
            raise fault(bad, f"has the {role} {text!r}. {advice(text)}")
        if role == "count" and (values < 0).any():
            raise fault(values < 0, "has a negative count. Mend it, or name that column `rating`.")
        return values
    return np.ones(len(cells["user"].codes), np.float32)


def _numbered(columns: Sequence[Column]) -> tuple[Any, np.ndarray]:
    whole = Column.joined([column.encoded() for column in columns])
    ids, numbers = in_hash_order(whole.texts)
    return ids, numbers[whole.codes]
