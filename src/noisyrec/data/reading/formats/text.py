"""Reading a text file: by DuckDB where it is tidy, and line by line where it is not."""

import csv
import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from noisyrec.data.reading.formats.archives import CHUNK_BYTES
from noisyrec.data.reading.formats.line_limit import MAX_LINE_BYTES
from noisyrec.data.reading.formats.table import (
    SAMPLE_ROWS,
    UNREADABLE,
    Column,
    Table,
    columns_of,
    connected,
)
from noisyrec.data.reading.formats.text_layout import (
    MAX_COLUMNS,
    UNDECODED,
    Layout,
    StrayQuote,
    first_records,
    not_utf8,
    open_text,
    records,
)
from noisyrec.data.reading.formats.totals import is_ragged_total
from noisyrec.errors import UserError


class TextTable(Table):
    layout: Layout

    def __init__(
        self, path: Path, scratch: Path, layout: Layout, decimal: str | None, unit: str
    ) -> None:
        if len(layout.names) > MAX_COLUMNS:
            raise UserError(
                f"it has over {MAX_COLUMNS:,} columns, which is the limit. Write a row for each "
                "user and item. If each line is a user and then their items, set `layout: lists`."
            )
        self._path, self._scratch, self.layout = path, scratch, layout
        self.names, self.decimal, self.unit = layout.names, decimal, unit

    def _first_rows(self) -> list[list[str]]:
        return [fields for _, fields in first_records(self._path, self.layout, SAMPLE_ROWS)]

    def place_of(self, cells: Mapping[int, str]) -> str:
        for line, fields in records(self._path, self.layout):
            if {at: field.strip() for at, field in enumerate(fields) if at in cells} == cells:
                return f"{self.unit} {line}"
        return f"the row {tuple(cells.values())}"

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        # DuckDB cannot name the line at fault, and refuses harmless ones, such as spaces.
        columns = self._read_tidy(positions, threads) or self._read_untidy(positions, threads)
        if self.layout.quotes and self._contains(b'"') and self._lines() > len(columns[0].codes):
            self._refuse_swallowed_rows(positions)
        return columns

    def _read_tidy(self, positions: Sequence[int], threads: int) -> list[Column] | None:
        layout = self.layout
        if layout.header_line:
            layout = replace(layout, skip=layout.header_line - 1)
        try:
            columns = _read(self._path, layout, positions, threads)
        except UNREADABLE:
            return None
        if not layout.header_line:
            return columns
        # DuckDB counts lines in a way of its own. With the header first, it has skipped no row.
        first = [column.text(0) for column in columns if len(column.codes)]
        if first != [self.names[at].strip() for at in positions]:
            return None
        return [column.where(slice(1, None)).compact() for column in columns]

    def _read_untidy(self, positions: Sequence[int], threads: int) -> list[Column]:
        tidy = self._scratch / uuid4().hex

        def write(layout: Layout) -> None:
            with tidy.open("w", encoding="utf-8", newline="") as file:
                rows = self._checked_rows(layout, positions)
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
            self.layout = layout

        try:
            write(self.layout)
        except UserError:
            if self.layout.quotes and self._contains(b'\\"'):
                with suppress(StrayQuote):
                    write(replace(self.layout, backslashes=True))
            if not self.layout.backslashes:
                raise
        layout = Layout(",", True, 0, [self.names[at] for at in positions])
        # Quoting a value may double its length.
        return _read(tidy, layout, range(len(positions)), threads, max_line_size=3 * MAX_LINE_BYTES)

    def _checked_rows(self, layout: Layout, positions: Sequence[int]) -> Iterator[list[str]]:
        width = len(layout.names)
        # A header may end in separators that the rows lack, and the other way round.
        needed = max(at + 1 for at, name in enumerate(layout.names) if name.strip())
        for line, fields in records(self._path, layout, strict=True):
            if not "".join(fields).strip():
                continue
            if len(fields) < needed or "".join(fields[width:]).strip():
                if is_ragged_total(fields, ids=positions[:2]):
                    continue
                raise UserError(
                    f"{self.unit} {line} has {len(fields)} fields, not {width}. "
                    f"{self._advice_on_width()}"
                )
            cells = [fields[at] for at in positions]
            if UNDECODED.search("".join(cells)):
                raise UserError(not_utf8(f"line {line}"))
            yield cells

    def _advice_on_width(self) -> str:
        if len(self.sample) > 1 and {len(row) for row in self.sample} == {len(self.names) + 1}:
            return (
                "The header lacks a name for one column. Add it; if the first column holds R's "
                "row names, write the file with row.names = FALSE."
            )
        return f"Mend the line; put a value that holds {self.layout.separator!r} in double quotes."

    def _contains(self, text: bytes) -> bool:
        with self._path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES) + file.readline():
                if text in chunk:
                    return True
        return False

    def _lines(self) -> int:
        with open_text(self._path) as file:
            return sum(not line.isspace() for line in islice(file, self.layout.skip, None))

    def _refuse_swallowed_rows(self, positions: Sequence[int]) -> None:
        """Two stray quotes make one value of all the rows between them."""
        separator, width = self.layout.separator, len(self.names)
        for line, fields in records(self._path, self.layout):
            broken = [at for at, field in enumerate(fields) if "\n" in field or "\r" in field]
            if not broken or len(fields) < width:
                continue
            opening, *inner = re.split(r"\r\n?|\n", separator.join(fields))
            lines = [text.split(separator) for text in inner if text.strip()]
            full = [cells for cells in lines if len(cells) >= width]
            if set(broken) & set(positions):
                # A break in an id is rare, so it is enough that two of its lines could be rows.
                swallows = len(full) + (opening.count(separator) + 1 >= width) > 1
            else:
                alike = sum(
                    all(_form(cells[at]) == _form(fields[at]) for at in positions) for cells in full
                )
                swallows = 2 * alike > len(lines)
            if swallows:
                raise StrayQuote.on(
                    line, f", which swallows the rows up to line {line + len(inner)}"
                )


def _form(text: str) -> tuple[bool, ...]:
    """Enough to tell an id or a rating from a piece of prose."""
    return tuple(bool(re.search(pattern, text)) for pattern in (r"^\s", r"\d"))


def _read(
    path: Path, layout: Layout, positions: Sequence[int], threads: int, **options: Any
) -> list[Column]:
    with connected(threads) as database:
        rows = database.read_csv(
            glob.escape(str(path.absolute())),
            auto_detect=False,
            header=False,
            skiprows=layout.skip,
            sep=layout.separator,
            quotechar='"' if layout.quotes else "",
            escapechar='"' if layout.quotes else "",
            columns={f"c{at}": "VARCHAR" for at in range(len(layout.names))},
            hive_partitioning=False,
            **options,
        )
        return columns_of(rows, positions)
