"""JSON with an object for each row: on lines, in an array, or under a key of one outer object."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.archives import MAX_LINE_BYTES, MAX_LINE_MEGABYTES
from noisyrec.data.reading.formats.dialect import (
    UNDECODED,
    EmptyFile,
    Recogniser,
    as_utf8,
    not_utf8,
    open_text,
)
from noisyrec.data.reading.formats.records import (
    MAX_DOCUMENT_MEGABYTES,
    MAX_KEY_DEPTH,
    as_lines,
    mended,
)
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
from noisyrec.data.reading.layout import Layout, setting
from noisyrec.errors import UserError

Result = TypeVar("Result")
_NO_ROWS = (
    "this JSON does not have an object for each row. Write one on each line, as "
    "pandas does with orient='records' and lines=True."
)
_TOO_DEEP = "this JSON is nested many hundreds of levels deep. Write each row as a flat object."


class _TooLarge(UserError):
    """One object is larger than a row may be."""


def open_json(path: Path, scratch: Path, layout: Layout, recognised: Recogniser | None) -> Table:
    """Open JSON. With `recognised`, one object alone is no row, but has to hold the rows."""
    with path.open("rb") as file:
        if file.read(3) == codecs.BOM_UTF8:  # DuckDB would take a whole array for one row.
            path = as_utf8(path, "utf-8-sig", scratch)
    try:
        try:
            table = JsonTable(path, scratch, layout)
            if recognised is None or not table.is_one_object:
                return table
        except _TooLarge:
            if recognised is None or path.stat().st_size > MAX_DOCUMENT_MEGABYTES * 1e6:
                raise
        return JsonTable(as_lines(_inner_rows(path, layout, recognised), scratch), scratch, layout)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None


def _inner_rows(path: Path, layout: Layout, recognised: Recogniser) -> list[Any]:
    """Return the rows of `{"data": [...]}`, from under the key that `rows_under` names."""
    try:
        # Fractions stay text, so that no digit of an id changes.
        outer = json.loads(path.read_bytes(), parse_float=str)
    except ValueError:
        raise _fault_in(path) from None
    lists = {
        ".".join(keys): value
        for keys, value in _leaves(outer)
        if keys and isinstance(value, list) and value and isinstance(value[0], dict)
    }

    def guess() -> str:
        fits = {
            key: recognised([".".join(keys) for keys, _ in _leaves(rows[0])])
            for key, rows in lists.items()
        }
        best = [key for key, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1:
            raise UserError(
                f"{listed(best)} could each hold the rows. Choose one with "
                f"{setting('rows_under', best[0])}."
            )
        return best[0]

    if not lists:
        raise UserError(_NO_ROWS)
    if (key := layout.settle("rows_under", guess)) not in lists:
        raise UserError(f"`rows_under` names {key!r}, but the rows are under {listed(lists)}.")
    return lists[key]


def _fault_in(path: Path) -> UserError:
    """Find the line that is no JSON, which DuckDB does not name."""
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
    """Reads an object on each line, or an array of them. A nested key is called `outer.inner`."""

    unit = "record"

    def __init__(self, path: Path, scratch: Path, layout: Layout) -> None:
        self._path, self._scratch, self.layout, self._is_mended = path, scratch, layout, False
        # The first rows must not decide which of the others' keys a release sees.
        limit = 2**62 if layout.strict else SAMPLE_ROWS

        def distinct_shapes(rows: duckdb.DuckDBPyRelation) -> list[Any]:
            numbered = rows.limit(limit).project("json_structure(#1), row_number() OVER ()")
            return numbered.aggregate("#1, count(*), min(#2)").order("#3").fetchall()

        shapes = self._from_objects(distinct_shapes)
        first = [json.loads(shape) for shape, _, _ in shapes]
        if not first:
            raise EmptyFile
        self.is_one_object = sum(count for _, count, _ in shapes) == 1
        self._keys = list(dict.fromkeys(keys for one in first for keys, _ in _leaves(one) if keys))
        self.names = [".".join(keys) for keys in self._keys]
        if not self.names:
            raise UserError(_NO_ROWS)

    def _from_objects(
        self, query: Callable[[duckdb.DuckDBPyRelation], Result], threads: int = 1
    ) -> Result:
        source = f"read_json_objects({file_literal(self._path)}, hive_partitioning = false)"
        try:
            with connected(threads) as database:
                return query(database.sql(f"FROM {source}"))
        except UNREADABLE as error:
            if "maximum_object_size" not in str(error):
                if self._is_mended:
                    raise _fault_in(self._path) from None
                self._path, self._is_mended = mended(self._path, self._scratch), True
                return self._from_objects(query, threads)
            raise _TooLarge(
                f"one of its objects is over the limit: {MAX_LINE_MEGABYTES} MB for a row, and "
                f"{MAX_DOCUMENT_MEGABYTES} MB for an object that holds all the rows. Write each "
                "row on a line of its own, as `jq -c '.data[]'` does."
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
        return self._from_objects(
            lambda rows: columns_of(self._cells(rows, positions), range(len(positions))), threads
        )

    def _first_rows(self) -> list[list[str]]:
        every = range(len(self.names))
        rows = self._from_objects(
            lambda rows: self._cells(rows.limit(SAMPLE_ROWS), every).fetchall()
        )
        return [[cell or "" for cell in row] for row in rows]


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict) or len(keys) == MAX_KEY_DEPTH:
        yield keys, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, (*keys, key))
