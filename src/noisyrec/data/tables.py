"""Reading chosen columns of a text or Parquet file as text, each distinct value held once."""

import csv
import glob
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.archives import unpacked
from noisyrec.data.layout import Layout, find_layout, records
from noisyrec.errors import UserError

BATCH_ROWS = 1 << 20
_NOT_PARQUET = "this is no Parquet file, or it is cut off. Write it again."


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

    def is_empty(self) -> np.ndarray:
        return self.codes == pc.index(self.texts, "").as_py()

    def where(self, kept: np.ndarray | slice) -> "Column":
        return Column(self.texts, self.codes[kept])

    def text(self, row: int) -> str:
        return self.texts[self.codes[row]].as_py()


@dataclass(frozen=True)
class Table:
    path: Path
    scratch: Path
    names: Sequence[str]
    # None for a Parquet file.
    layout: Layout | None
    decimal: str | None

    def read(self, positions: Sequence[int], threads: int = 1) -> list[Column]:
        """Rows in which all of these columns are empty are left out."""
        if (columns := self._read_tidy(positions, threads)) is None:
            if self.layout is None:
                raise UserError(_NOT_PARQUET) from None
            # DuckDB cannot name the line at fault, and refuses harmless ones, such as spaces.
            tidy = self.scratch / uuid4().hex
            with tidy.open("w", encoding="utf-8", newline="") as file:
                rows = _checked_rows(self.path, self.layout, positions)
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
            layout = Layout(",", True, 0, [self.names[at] for at in positions])
            columns = _read(tidy, layout, range(len(positions)), threads)
        blank = np.logical_and.reduce([column.is_empty() for column in columns])
        if blank.all():
            raise UserError("the file has no rows. Check its path.")
        return [column.where(~blank) for column in columns] if blank.any() else columns

    def _read_tidy(self, positions: Sequence[int], threads: int) -> list[Column] | None:
        layout = self.layout
        if layout and layout.header_line:
            layout = replace(layout, skip=layout.header_line - 1)
        try:
            columns = _read(self.path, layout, positions, threads)
        except (duckdb.InvalidInputException, duckdb.IOException, OSError):
            return None
        if not (layout and layout.header_line):
            return columns
        # DuckDB counts lines in a way of its own. With the header first, it has skipped no row.
        first = [column.text(0) for column in columns if len(column.codes)]
        if first != [self.names[at].strip() for at in positions]:
            return None
        return [column.where(slice(1, None)) for column in columns]

    def place_of(self, cells: Mapping[int, str]) -> str:
        """Where the first row with these texts in these positions is."""
        for line, fields in records(self.path, self.layout) if self.layout else ():
            found = {at: field.strip() for at, field in enumerate(fields) if at in cells}
            if found == cells:
                return f"line {line}"
        return f"the row {tuple(cells.values())}"


def open_table(
    path: Path,
    scratch: Path,
    layout: Mapping[str, Any],
    recognised: Callable[[Sequence[str]], int],
    names_only: bool = False,
) -> Table:
    """`layout` has a source's `header`, `quotes` and `decimal`, or a built-in file's `fields`."""
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            with duckdb.connect() as database:
                return Table(path, scratch, _relation(database, path, None).columns, None, ".")
        except duckdb.InvalidInputException:
            raise UserError(_NOT_PARQUET) from None
    text = unpacked(path, layout.get("member"), scratch, names_only)
    quotes, header = layout.get("quotes", True), layout.get("header", True)
    if "fields" in layout:
        found = Layout(layout["separator"], quotes, int(header), layout["fields"])
    else:
        found = find_layout(text, quotes, header, recognised)
    return Table(text, scratch, found.names, found, layout.get("decimal"))


def _relation(
    database: duckdb.DuckDBPyConnection, path: Path, layout: Layout | None
) -> duckdb.DuckDBPyRelation:
    name = glob.escape(str(path.absolute()))
    if layout is None:
        return database.read_parquet(name, hive_partitioning=False)
    return database.read_csv(
        name,
        auto_detect=False,
        header=False,
        skiprows=layout.skip,
        sep=layout.separator,
        quotechar='"' * layout.quotes,
        escapechar='"' * layout.quotes,
        columns={f"c{at}": "VARCHAR" for at in range(len(layout.names))},
        hive_partitioning=False,
    )


def _read(
    path: Path, layout: Layout | None, positions: Sequence[int], threads: int
) -> list[Column]:
    chunks: list[list[pa.DictionaryArray]] = [[] for _ in positions]
    with duckdb.connect(config={"threads": threads}) as database:
        database.execute("SET enable_progress_bar = false")  # Other jobs share the terminal.
        cells = ", ".join(f"#{at + 1}::VARCHAR" for at in positions)
        for batch in _relation(database, path, layout).project(cells).to_arrow_reader(BATCH_ROWS):
            for column, cell in zip(chunks, batch.columns, strict=True):
                column.append(cell.dictionary_encode(null_encoding="encode"))
    return [Column.joined(column) for column in chunks]


def _checked_rows(path: Path, layout: Layout, positions: Sequence[int]) -> Iterator[list[str]]:
    width = len(layout.names)
    # A header may end in separators that the rows lack, and the other way round.
    needed = max(at + 1 for at, name in enumerate(layout.names) if name.strip())
    for line, fields in records(path, layout, strict=True):
        if not (whole := "".join(fields).strip()):
            continue
        if re.search("[\udc80-\udcff]", whole):
            raise UserError(f"line {line} is not UTF-8. Save the file as UTF-8.")
        if len(fields) < needed or "".join(fields[width:]).strip():
            raise UserError(
                f"line {line} has {len(fields)} fields, not {width}. "
                f"Mend the line; put a value that holds {layout.separator!r} in double quotes."
            )
        yield [fields[at] for at in positions]
