"""Formats whose columns have names and types of their own: Parquet and JSON."""

import glob
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from noisyrec.data.archives import files_of
from noisyrec.data.layout import UNDECODED, not_utf8, open_text
from noisyrec.data.table import SAMPLE_ROWS, Column, Table, columns_of, connected
from noisyrec.errors import UserError

_UNREADABLE = (duckdb.InvalidInputException, duckdb.IOException, OSError)


class ParquetTable(Table):
    """One file, or a folder of parts."""

    decimal = "."

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._rows() as rows:
            self.names = rows.columns

    @contextmanager
    def _rows(self, threads: int = 1) -> Iterator[duckdb.DuckDBPyRelation]:
        parts = files_of(self._path)
        # Spark keeps a column that it partitions by in the folders' names, as in `event=view`.
        partitioned = parts != [self._path] and "=" in str(parts[0].parent.relative_to(self._path))
        query = (
            "FROM read_parquet([{}], union_by_name = true, hive_types_autocast = false, "
            "hive_partitioning = {})"
        ).format(", ".join(map(_file_literal, parts)), partitioned)
        try:
            with connected(threads) as database:
                yield database.sql(query)
        except (*_UNREADABLE, duckdb.BinderException):
            raise UserError("this is no Parquet file, or it is cut off. Write it again.") from None

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        with self._rows(threads) as rows:
            return columns_of(rows, positions)

    def _first_rows(self) -> list[list[str]]:
        with self._rows() as rows:
            texts = rows.limit(SAMPLE_ROWS).project("coalesce(COLUMNS(*)::VARCHAR, '')")
            return list(map(list, texts.fetchall()))


class JsonTable(Table):
    """An object on each line, or an array of objects. A nested key is called `outer.inner`."""

    unit = "record"

    def __init__(self, path: Path, decimal: str | None) -> None:
        self._path, self.decimal = path, decimal
        with self._objects() as objects:
            shapes = objects.limit(SAMPLE_ROWS).project("json_structure(#1)").fetchall()
        first = [json.loads(shape) for (shape,) in shapes]
        if not first:
            raise UserError("the file is empty. Check its path.")
        self._keys = list(dict.fromkeys(keys for one in first for keys in _keys_of(one) if keys))
        self.names = [".".join(keys) for keys in self._keys]
        if len(first) == 1 or not self.names:
            raise UserError(
                "this JSON does not have an object for each row. Write one on each line, as "
                "pandas does with orient='records' and lines=True."
            )

    @contextmanager
    def _objects(self, threads: int = 1) -> Iterator[duckdb.DuckDBPyRelation]:
        source = f"read_json_objects({_file_literal(self._path)}, hive_partitioning = false)"
        try:
            with connected(threads) as database:
                yield database.sql(f"FROM {source}")
        except _UNREADABLE:
            raise UserError(self._fault()) from None

    def _fault(self) -> str:
        """DuckDB does not give the line."""
        with open_text(self._path) as file:
            for number, line in enumerate(file, 1):
                if UNDECODED.search(line):
                    return not_utf8(f"line {number}")
                if line.lstrip().startswith("["):
                    break
                try:
                    json.loads(line.strip() or "{}")
                except ValueError:
                    return f"line {number} is not JSON. Mend it, so that each line is one object."
        return "this is not valid JSON, or it is cut off. Write it again."

    def _cells(
        self, objects: duckdb.DuckDBPyRelation, positions: Sequence[int]
    ) -> duckdb.DuckDBPyRelation:
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self._keys[at])
            for at in positions
        )
        found = objects.project(f"#1 ->> [{', '.join(map(_literal, pointers))}] AS cells")
        return found.project(", ".join(f"cells[{at + 1}]" for at in range(len(positions))))

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        with self._objects(threads) as objects:
            return columns_of(self._cells(objects, positions), range(len(positions)))

    def _first_rows(self) -> list[list[str]]:
        with self._objects() as objects:
            rows = self._cells(objects.limit(SAMPLE_ROWS), range(len(self.names))).fetchall()
        return [[cell or "" for cell in row] for row in rows]


def _keys_of(value: Any) -> Iterator[tuple[str, ...]]:
    if not isinstance(value, dict):
        yield ()
        return
    for key, inner in value.items():
        yield from ((key, *rest) for rest in _keys_of(inner))


def _literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def _file_literal(path: Path) -> str:
    return _literal(glob.escape(str(path.absolute())))
