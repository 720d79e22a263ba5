"""JSON with an object for each row: on lines, in an array, or under a key of one outer object."""

import ast
import codecs
import glob
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.archives import MAX_LINE_BYTES, MAX_LINE_MEGABYTES
from noisyrec.data.reading.formats.dialect import UNDECODED, EmptyFile, as_utf8, not_utf8, open_text
from noisyrec.data.reading.formats.table import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    UNREADABLE,
    Column,
    Table,
    columns_of,
    connected,
    literal,
)
from noisyrec.data.reading.layout import Layout, best_fit
from noisyrec.errors import UserError

# A whole document is held in memory, at about ten times its size.
MAX_DOCUMENT_MEGABYTES = 200
# What lies deeper is the value of a column, and gives no columns of its own.
MAX_KEY_DEPTH = 10
# An escaped backslash and a whole pair are matched first, so that only half a pair is captured.
_HALF_PAIR = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")
_PYTHON_ROW = re.compile(r"\s*\{\s*u?'")
_NO_ROWS = (
    "this JSON does not have an object for each row. Write one on each line, as "
    "pandas does with orient='records' and lines=True."
)


class _TooLarge(UserError):
    """One object is larger than a row may be."""


def open_json(path: Path, layout: Layout, is_part: bool) -> Table:
    """Open JSON. One object alone has to hold the rows, but in a folder's part it is one row."""
    with path.open("rb") as file:
        if file.read(3) == codecs.BOM_UTF8:  # DuckDB would take a whole array for one row.
            path = as_utf8(path, "utf-8-sig", layout.new_file())
    try:
        try:
            table = JsonTable(path, layout)
            if is_part or not table.is_one_object:
                return table
        except _TooLarge:
            if is_part or path.stat().st_size > MAX_DOCUMENT_MEGABYTES * 1e6:
                raise
        return table_of_objects(_inner_rows(path, layout), layout)
    except RecursionError:
        raise UserError(
            "this JSON is nested many hundreds of levels deep. Write each row as a flat object."
        ) from None


def table_of_objects(rows: Iterable[Any], layout: Layout) -> Table:
    target = layout.new_file()
    with target.open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return JsonTable(target, layout)


def _inner_rows(path: Path, layout: Layout) -> list[Any]:
    """Return the rows of `{"data": [...]}`, from under the key that `rows_under` names."""
    try:
        # Fractions stay text, so that no digit of an id changes.
        outer = json.loads(path.read_bytes(), parse_float=str)
    except ValueError:
        raise _fault_in(path) from None
    lists = {
        key: value
        for key, value in _flattened(outer).items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if not lists:
        raise UserError(_NO_ROWS)
    fits = {key: layout.recognised(list(_flattened(rows[0]))) for key, rows in lists.items()}
    if (key := layout.settle("rows_under", lambda: best_fit("rows_under", fits))) not in lists:
        raise UserError(f"`rows_under` names {key!r}, but the rows are under {listed(lists)}.")
    return lists[key]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield numbered lines. One that is over the limit comes in pieces."""
    with open_text(path) as file:
        yield from enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1)


def _mended(path: Path, target: Path) -> Path:
    """Copy a file of JSON, and rewrite only the lines that DuckDB would refuse.

    A line of Python's literals becomes JSON. Half of a surrogate pair, which a text that was cut
    inside an emoji ends in, stays as the six characters of its escape.
    """
    with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as copy:
        for number, line in _lines(path):
            row = _from_python(line, number) if _PYTHON_ROW.match(line) else line
            copy.write(_HALF_PAIR.sub(lambda one: f"\\{one[0]}" if one[1] else one[0], row))
    return target


def _from_python(line: str, number: int) -> str:
    try:
        return json.dumps(ast.literal_eval(line.strip()), default=sorted) + "\n"
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise UserError(
            f"line {number} has single quotes, as Python writes them, but is no literal of "
            "Python's. Write each row with json.dumps."
        ) from None


def _fault_in(path: Path) -> UserError:
    """Find the line that is no JSON, which DuckDB does not name."""
    for number, line in _lines(path):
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
            return UserError(f"line {number} is not JSON. Mend it, so that each line is an object.")
    return UserError("this is not valid JSON, or it is cut off. Write it again.")


class JsonTable(Table):
    """Reads an object on each line, or an array of them. A nested key is called `outer.inner`."""

    unit = "record"

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path, self.layout, self._is_mended = path, layout, False
        # The first rows must not decide which of the others' keys a release sees.
        limit = 2**62 if layout.strict else SAMPLE_ROWS
        numbered = (
            f"SELECT json_structure(json), row_number() OVER () FROM (FROM objects LIMIT {limit})"
        )
        shapes = self._query(
            f"SELECT #1, count(*), min(#2) FROM ({numbered}) GROUP BY 1 ORDER BY 3"
        )
        first = [json.loads(shape) for shape, _, _ in shapes]
        if not first:
            raise EmptyFile("the file is empty. Check its path.")
        self.is_one_object = sum(count for _, count, _ in shapes) == 1
        self._keys = list(dict.fromkeys(keys for one in first for keys, _ in _leaves(one) if keys))
        self.names = [".".join(keys).strip() for keys in self._keys]
        if not self.names:
            raise UserError(_NO_ROWS)

    def _query(self, query: str, fetch: Callable[[Any], Any] = DuckDBPyRelation.fetchall) -> Any:
        """Run SQL in which the file's rows are called `objects`. Mend the file if that fails."""
        file = literal(glob.escape(str(self._path.absolute())))
        objects = f"FROM read_json_objects({file}, hive_partitioning = false)"
        try:
            with connected(self.layout.threads, self._path) as database:
                return fetch(database.sql(f"WITH objects AS ({objects}) {query}"))
        except UNREADABLE as error:
            if "maximum_object_size" not in str(error):
                if self._is_mended:
                    raise _fault_in(self._path) from None
                self._path, self._is_mended = _mended(self._path, self.layout.new_file()), True
                return self._query(query, fetch)
            raise _TooLarge(
                f"one of its objects is over the limit: {MAX_LINE_MEGABYTES} MB for a row, and "
                f"{MAX_DOCUMENT_MEGABYTES} MB for an object that holds all the rows. Write each "
                "row on a line of its own, as `jq -c '.data[]'` does."
            ) from None

    def _cells(self, positions: Sequence[int]) -> str:
        """Return the SQL that selects these columns as text."""
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self._keys[at])
            for at in positions
        )
        found = f"SELECT json ->> [{', '.join(map(literal, pointers))}] AS cells FROM objects"
        return (
            f"SELECT {', '.join(f'cells[{at + 1}]' for at in range(len(positions)))} FROM ({found})"
        )

    def _columns(self, positions: Sequence[int]) -> list[Column]:
        return self._query(
            self._cells(positions),
            lambda rows: columns_of(rows.to_arrow_reader(BATCH_ROWS), len(positions)),
        )

    def _first_rows(self) -> list[Sequence[str | None]]:
        return self._query(f"{self._cells(range(len(self.names)))} LIMIT {SAMPLE_ROWS}")


def _flattened(value: Any) -> dict[str, Any]:
    return {".".join(keys): leaf for keys, leaf in _leaves(value) if keys}


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict) or len(keys) == MAX_KEY_DEPTH:
        yield keys, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, (*keys, key))
