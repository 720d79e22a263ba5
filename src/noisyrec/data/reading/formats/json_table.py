"""JSON with an object for each row: on lines, in an array, or under a key of one outer object."""

import codecs
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.line_limit import MAX_LINE_BYTES, MAX_LINE_MEGABYTES
from noisyrec.data.reading.formats.table import (
    SAMPLE_ROWS,
    UNREADABLE,
    Column,
    Table,
    columns_of,
    connected,
    file_literal,
    literal,
)
from noisyrec.data.reading.formats.text_layout import (
    UNDECODED,
    EmptyFile,
    Recogniser,
    as_utf8,
    not_utf8,
    open_text,
)
from noisyrec.errors import UserError

# An outer object is held in memory whole, at about ten times its size.
MAX_OUTER_MEGABYTES = 200
# What lies deeper is the value of a column, and gives no columns of its own.
MAX_KEY_DEPTH = 10
_NO_ROWS = (
    "this JSON does not have an object for each row. Write one on each line, as "
    "pandas does with orient='records' and lines=True."
)
_TOO_DEEP = "this JSON is nested many hundreds of levels deep. Write each row as a flat object."


class _TooLarge(UserError):
    """One object is larger than a row may be."""


def open_json(
    path: Path, scratch: Path, decimal: str | None, recognised: Recogniser, is_part: bool
) -> Table:
    """One object alone is a row only in a part of a folder. Elsewhere it has to hold the rows."""
    with path.open("rb") as file:
        if file.read(3) == codecs.BOM_UTF8:  # DuckDB would take a whole array for one row.
            path = as_utf8(path, "utf-8-sig", scratch)
    try:
        try:
            table = JsonTable(path, decimal)
            if is_part or not table.is_one_object:
                return table
        except _TooLarge:
            if path.stat().st_size > MAX_OUTER_MEGABYTES * 1e6:
                raise
        return JsonTable(_inner_rows(path, scratch, recognised), decimal)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None


def _inner_rows(path: Path, scratch: Path, recognised: Recogniser) -> Path:
    """From `{"data": [...]}` to an object on each line."""
    try:
        # Fractions stay text, so that no digit of an id changes.
        outer = json.loads(path.read_bytes(), parse_float=str)
    except ValueError:
        raise _fault_in(path) from None
    fits = {
        ".".join(keys): (recognised([".".join(one) for one, _ in _leaves(value[0])]), value)
        for keys, value in _leaves(outer)
        if keys and isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if not fits:
        raise UserError(_NO_ROWS)
    most = max(fit for fit, _ in fits.values())
    best = {name: rows for name, (fit, rows) in fits.items() if fit == most}
    if len(best) > 1:
        raise UserError(f"{listed(best)} could each hold the rows. Save one of them on its own.")
    target = scratch / uuid4().hex
    with target.open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in best.popitem()[1])
    return target


def _fault_in(path: Path) -> UserError:
    """DuckDB does not give the line."""
    with open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), ""), 1):
            if UNDECODED.search(line):
                return UserError(not_utf8(f"line {number}"))
            if line.lstrip().startswith("[") or line.strip() == "{":
                break
            if len(line) == MAX_LINE_BYTES:
                return UserError(
                    f"line {number} is cut off, or is a row over the limit of "
                    f"{MAX_LINE_MEGABYTES} MB. Write each row on a line of its own."
                )
            try:
                json.loads(line.strip() or "{}")
            except RecursionError:
                continue
            except ValueError:
                return UserError(
                    f"line {number} is not JSON. Mend it, so that each line is one object."
                )
    return UserError("this is not valid JSON, or it is cut off. Write it again.")


class JsonTable(Table):
    """An object on each line, or an array of objects. A nested key is called `outer.inner`."""

    unit = "record"

    def __init__(self, path: Path, decimal: str | None) -> None:
        self._path, self.decimal = path, decimal
        with self._objects() as objects:
            shapes = objects.limit(SAMPLE_ROWS).project("json_structure(#1)").fetchall()
        first = [json.loads(shape) for (shape,) in shapes]
        if not first:
            raise EmptyFile
        self.is_one_object = len(first) == 1
        self._keys = list(dict.fromkeys(keys for one in first for keys, _ in _leaves(one) if keys))
        self.names = [".".join(keys) for keys in self._keys]
        if not self.names:
            raise UserError(_NO_ROWS)

    @contextmanager
    def _objects(self, threads: int = 1) -> Iterator[duckdb.DuckDBPyRelation]:
        source = f"read_json_objects({file_literal(self._path)}, hive_partitioning = false)"
        try:
            with connected(threads) as database:
                yield database.sql(f"FROM {source}")
        except UNREADABLE as error:
            if "maximum_object_size" not in str(error):
                raise _fault_in(self._path) from None
            raise _TooLarge(
                f"one of its objects is over the limit: {MAX_LINE_MEGABYTES} MB for a row, and "
                f"{MAX_OUTER_MEGABYTES} MB for an object that holds all the rows. Write each row "
                "on a line of its own, as `jq -c '.data[]'` does."
            ) from None

    def _cells(
        self, objects: duckdb.DuckDBPyRelation, positions: Sequence[int]
    ) -> duckdb.DuckDBPyRelation:
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self._keys[at])
            for at in positions
        )
        found = objects.project(f"#1 ->> [{', '.join(map(literal, pointers))}] AS cells")
        return found.project(", ".join(f"cells[{at + 1}]" for at in range(len(positions))))

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        with self._objects(threads) as objects:
            return columns_of(self._cells(objects, positions), range(len(positions)))

    def _first_rows(self) -> list[list[str]]:
        with self._objects() as objects:
            rows = self._cells(objects.limit(SAMPLE_ROWS), range(len(self.names))).fetchall()
        return [[cell or "" for cell in row] for row in rows]


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict) or len(keys) == MAX_KEY_DEPTH:
        yield keys, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, (*keys, key))
