"""A Parquet file, whose columns have names and types of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from noisyrec.data.reading.formats.archives import files_of
from noisyrec.data.reading.formats.table import (
    SAMPLE_ROWS,
    UNREADABLE,
    Column,
    Table,
    columns_of,
    connected,
    file_literal,
)
from noisyrec.errors import UserError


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
        ).format(", ".join(map(file_literal, parts)), partitioned)
        try:
            with connected(threads) as database:
                yield database.sql(query)
        except (*UNREADABLE, duckdb.BinderException):
            raise UserError("this is no Parquet file, or it is cut off. Write it again.") from None

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        with self._rows(threads) as rows:
            return columns_of(rows, positions)

    def _first_rows(self) -> list[list[str]]:
        with self._rows() as rows:
            texts = rows.limit(SAMPLE_ROWS).project("coalesce(COLUMNS(*)::VARCHAR, '')")
            return list(map(list, texts.fetchall()))
