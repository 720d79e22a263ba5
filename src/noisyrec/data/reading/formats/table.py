"""What every format is read into: chosen columns as text, each distinct value held once."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.formats.archives import CHUNK_BYTES
from noisyrec.data.reading.formats.dialect import Dialect
from noisyrec.data.reading.layout import Layout
from noisyrec.data.reading.numbers import decimal_mark, parse_numbers
from noisyrec.errors import UserError

BATCH_ROWS = 1 << 20
SAMPLE_ROWS = 1000
UNREADABLE = (duckdb.InvalidInputException, duckdb.IOException, OSError)
# What a report calls its row of totals.
TOTAL = re.compile(
    r"((grand|reserved|sub)[ _-]?)?total(s|e|es)?( \(.*\))?:?|(gesamt)?summe|gesamt"
    "|итого|合[计計]|总计",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Column:
    """Row r holds `texts[codes[r]]`, without the spaces around it. An empty cell is ''."""

    texts: pa.Array
    codes: np.ndarray

    @classmethod
    def joined(cls, chunks: Sequence[pa.DictionaryArray]) -> "Column":
        texts = [pc.utf8_trim_whitespace(chunk.dictionary).fill_null("") for chunk in chunks]
        distinct = pa.chunked_array(texts, pa.string()).combine_chunks().dictionary_encode()
        starts = np.cumsum([0, *map(len, texts)])
        numbers = distinct.indices.to_numpy()
        codes = [numbers[at:][chunk.indices] for at, chunk in zip(starts, chunks, strict=False)]
        return cls(distinct.dictionary, np.concatenate([numbers[:0], *codes]))

    def encoded(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self.codes, self.texts)

    def series(self) -> pd.Series:
        return self.texts.take(self.codes).to_pandas()

    def holds(self, text: str) -> np.ndarray:
        return self.codes == pc.index(self.texts, text).as_py()

    def where(self, kept: np.ndarray | slice) -> "Column":
        return Column(self.texts, self.codes[kept])

    def text(self, row: int) -> str:
        return self.texts[self.codes[row]].as_py()

    def compact(self) -> "Column":
        """Return the column without the texts that no row holds."""
        used = np.zeros(len(self.texts), bool)
        used[self.codes] = True
        if used.all():
            return self
        return Column(self.texts.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[self.codes])

    def counts(self) -> dict[str, int]:
        """Count the rows that hold each text, with the most frequent first."""
        sizes = np.bincount(self.codes, minlength=len(self.texts))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        return dict(zip(self.texts.take(order).to_pylist(), sizes[order].tolist(), strict=True))


class Table(ABC):
    """An open file, whose columns are chosen by their positions among its `names`."""

    # Without the spaces around them.
    names: Sequence[str]
    layout: Layout
    # The decimal mark, where the format itself fixes one.
    decimal: str | None = None
    # How its lines are read, if it is text.
    dialect: Dialect | None = None
    warnings: Sequence[str] = ()
    # What a message calls a row's place.
    unit = "row"

    @abstractmethod
    def _columns(self, positions: Sequence[int]) -> list[Column]: ...

    @abstractmethod
    def _first_rows(self) -> Iterable[Sequence[str | None]]: ...

    @cached_property
    def sample(self) -> list[list[str]]:
        """Return the first rows that are not empty. Their widths may differ."""
        rows = ([(cell or "").strip() for cell in row] for row in self._first_rows())
        return [row for row in rows if any(row)]

    def sample_of(self, position: int) -> list[str]:
        return [row[position] for row in self.sample if position < len(row)]

    def numbers(self, texts: Sequence[str], large: bool = False) -> np.ndarray:
        """Read cells as numbers. Where they may be `large`, 1.234 is not taken for a fraction."""
        mark = self.decimal or self.layout.settle("decimal", lambda: decimal_mark(texts, large))
        return parse_numbers(texts, mark)

    def read(self, positions: Sequence[int], others: Sequence[int] = ()) -> dict[int, Column]:
        """Read the columns at `positions`, which start with the ids, and those at `others`.

        A row that is empty in all of `positions` is left out.
        """
        wanted = list(dict.fromkeys([*positions, *others]))
        columns = dict(zip(wanted, self._columns(wanted), strict=True))
        blank = np.logical_and.reduce([columns[at].holds("") for at in positions])
        if blank.all():
            raise UserError("the file has no rows. Check its path.")
        return rows_of(columns, ~blank)

    def place_of(self, cells: Mapping[int, str]) -> str:
        """Say where the first row is that has these texts in these positions."""
        return f"{self.unit} {self._rows_with(cells).argmax() + 1}"

    def _rows_with(self, cells: Mapping[int, str]) -> np.ndarray:
        columns = self._columns(list(cells))
        return np.logical_and.reduce(list(map(Column.holds, columns, cells.values())))


def rows_of(columns: dict[int, Column], kept: np.ndarray) -> dict[int, Column]:
    return columns if kept.all() else {at: one.where(kept).compact() for at, one in columns.items()}


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Start DuckDB, which takes longer than a small query. Without threads, a fork is safe."""
    return duckdb.connect(config={"threads": 1, "async_threads": 0})


def connected(threads: int = 1, path: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Connect to DuckDB, with several `threads` only where the file at `path` is large."""
    is_large = threads > 1 and path and path.stat().st_size > CHUNK_BYTES
    database = duckdb.connect(config={"threads": threads}) if is_large else _database().cursor()
    # Other jobs share the terminal.
    return database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


def evaluated(cells: pa.Array, *selections: str) -> pa.Array:
    """Compute a value for each cell with DuckDB's SQL, in which the cell is called `t`."""
    with connected() as database:
        rows = database.from_arrow(pa.table({"t": cells}))
        for selection in selections:
            rows = rows.project(selection)
        return rows.to_arrow_table()[0].combine_chunks()


def literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def columns_of(batches: Iterable[pa.RecordBatch | Sequence[pa.Array]], width: int) -> list[Column]:
    """Join batches of rows, each of which has an array of texts for each of `width` columns."""
    chunks: list[list[pa.DictionaryArray]] = [[] for _ in range(width)]
    for batch in batches:
        for at in range(width):
            chunks[at].append(pc.dictionary_encode(batch[at], null_encoding="encode"))
    return list(map(Column.joined, chunks))
