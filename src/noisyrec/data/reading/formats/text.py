"""Reading a text file: by DuckDB where it is tidy, and line by line where it is not."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from noisyrec.data.reading.formats.archives import CHUNK_BYTES
from noisyrec.data.reading.formats.dialect import (
    MAX_COLUMNS,
    UNDECODED,
    Dialect,
    StrayQuote,
    first_records,
    not_utf8,
    open_text,
    records,
    split_records,
)
from noisyrec.data.reading.formats.table import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    TOTAL,
    UNREADABLE,
    Column,
    Table,
    columns_of,
    connected,
)
from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

# The rows that are held as Python's objects at a time.
_PYTHON_ROWS = 1 << 16
_FIGURE = re.compile(r"[\d.,%+\s-]*")


class TextTable(Table):
    dialect: Dialect
    unit = "line"

    def __init__(self, path: Path, layout: Layout, dialect: Dialect) -> None:
        if len(dialect.names) > MAX_COLUMNS:
            raise UserError(
                f"it has over {MAX_COLUMNS:,} columns, which is the limit. Write a row for each "
                "user and item. If each line is a user and then their items, set `layout: lists`."
            )
        self._path, self.layout, self.dialect = path, layout, dialect
        self.names = [name.strip() for name in dialect.names]
        # A header may end in separators that the rows lack, and the other way round.
        self._needed = max((at + 1 for at, name in enumerate(self.names) if name), default=0)

    def _first_rows(self) -> list[list[str]]:
        return [fields for _, fields in first_records(self._path, self.dialect, SAMPLE_ROWS)]

    def place_of(self, cells: Mapping[int, str]) -> str:
        for line, fields in records(self._path, self.dialect):
            if {at: field.strip() for at, field in enumerate(fields) if at in cells} == cells:
                return f"{self.unit} {line}"
        return f"the row {tuple(cells.values())}"

    def _columns(self, positions: Sequence[int]) -> list[Column]:
        # DuckDB cannot name the line at fault, and refuses harmless ones, such as spaces.
        columns = self._read_tidy(positions) if self._parsers_agree() else None
        columns = columns or self._read_untidy(positions)
        if self.dialect.quotes and self._contains(b'"') and self._lines() > len(columns[0].codes):
            self._refuse_swallowed_rows(positions)
            if self.layout.strict:
                self._refuse_rows_in_values()
        return columns

    def _parsers_agree(self) -> bool:
        """Say whether DuckDB splits these lines as the csv module does, which takes over from it.

        They differ around quotes, runs of spaces and skipped lines. One user's line can make DuckDB
        give up, so a release uses it only where none of those is in play.
        """
        separator, quotes, strict = self.dialect.separator, self.dialect.quotes, self.layout.strict
        is_unchecked = self.dialect.skip and not self.dialect.header_line
        if quotes == "backslash" or (strict and (separator in (" ", "::") or is_unchecked)):
            return False
        return not (quotes and self._contains(b'"' if strict else b'  "'))

    def _read_tidy(self, positions: Sequence[int]) -> list[Column] | None:
        dialect, quote = self.dialect, '"' if self.dialect.quotes else ""
        try:
            with connected(self.layout.threads, self._path) as database:
                rows = database.read_csv(
                    glob.escape(str(self._path.absolute())),
                    auto_detect=False,
                    header=False,
                    skiprows=dialect.header_line - 1 if dialect.header_line else dialect.skip,
                    sep=dialect.separator,
                    quotechar=quote,
                    escapechar=quote,
                    columns={f"c{at}": "VARCHAR" for at in range(len(self.names))},
                    hive_partitioning=False,
                ).project(", ".join(f"c{at}" for at in positions))
                columns = columns_of(rows.to_arrow_reader(BATCH_ROWS), len(positions))
        except UNREADABLE:
            return None
        if not dialect.header_line:
            return columns
        # DuckDB counts lines in a way of its own. With the header first, it has skipped no row.
        first = [column.text(0) for column in columns if len(column.codes)]
        if first != [self.names[at] for at in positions]:
            return None
        return [column.where(slice(1, None)).compact() for column in columns]

    def _read_untidy(self, positions: Sequence[int]) -> list[Column]:
        try:
            return columns_of(self._batches(self.dialect, positions), len(positions))
        except UserError:
            if self.dialect.quotes is True and self._contains(b'\\"'):
                with suppress(StrayQuote):
                    escaped = replace(self.dialect, quotes="backslash")
                    columns = columns_of(self._batches(escaped, positions), len(positions))
                    self.dialect, self.layout.guesses["quotes"] = escaped, "backslash"
                    return columns
            raise

    def _batches(self, dialect: Dialect, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        rows = self._checked_rows(dialect, positions)
        while batch := list(islice(rows, _PYTHON_ROWS)):
            yield [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]

    def _checked_rows(self, dialect: Dialect, positions: Sequence[int]) -> Iterator[list[str]]:
        for line, fields in records(self._path, dialect, strict=True):
            if not "".join(fields).strip():
                continue
            if not self._has_width(fields):
                if _is_total(fields, ids=positions[:2]):
                    continue
                raise UserError(
                    f"{self.unit} {line} has {len(fields)} fields, not {len(self.names)}. "
                    f"{self._advice_on_width()}"
                )
            cells = [fields[at] for at in positions]
            if UNDECODED.search("".join(cells)):
                raise UserError(not_utf8(f"line {line}"))
            yield cells

    def _has_width(self, fields: Sequence[str]) -> bool:
        return len(fields) >= self._needed and not "".join(fields[len(self.names) :]).strip()

    def _advice_on_width(self) -> str:
        if len(self.sample) > 1 and {len(row) for row in self.sample} == {len(self.names) + 1}:
            return (
                "The header lacks a name for one column. Add it; if the first column holds R's "
                "row names, write the file with row.names = FALSE."
            )
        return f"Mend the line; put a value that holds {self.dialect.separator!r} in double quotes."

    def _contains(self, text: bytes) -> bool:
        with self._path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES) + file.readline():
                if text in chunk:
                    return True
        return False

    def _lines(self) -> int:
        with open_text(self._path) as file:
            return sum(not line.isspace() for line in islice(file, self.dialect.skip, None))

    def _refuse_swallowed_rows(self, positions: Sequence[int]) -> None:
        """Refuse two stray quotes, which make one value of all the rows between them."""
        separator, width = self.dialect.separator, len(self.names)
        for line, fields in records(self._path, self.dialect):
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

    def _refuse_rows_in_values(self) -> None:
        """Refuse any line inside a quoted value that would be a row if it stood outside."""
        roles = [self.layout.roles.get(name) for name in self.names]
        numeric = [at for at, role in enumerate(roles) if role not in (None, "user", "item")]
        starts = (line for line, _ in records(self._path, self.dialect))
        start, following = 0, next(starts, 0)
        with open_text(self._path) as file:
            for line, text in enumerate(file, 1):
                if line == following:
                    start, following = line, next(starts, 0)
                for _, fields in split_records([text] if 0 < start < line else [], self.dialect):
                    if self._has_width(fields) and all(_form(fields[at])[1] for at in numeric):
                        raise UserError(
                            f"line {line} is inside a value whose quote opens on line {start}, "
                            "but could be another user's row. A release does not guess which it "
                            "is. Save the file without the column of text, or as Parquet."
                        )


def _form(text: str) -> tuple[bool, ...]:
    """Say whether a text starts with a space, and has a digit: that tells prose from an id."""
    return tuple(bool(re.search(pattern, text)) for pattern in (r"^\s", r"\d"))


def _is_total(fields: Sequence[str], ids: Sequence[int]) -> bool:
    """Say whether a line whose width is not the header's is a row of totals."""
    if TOTAL.fullmatch(fields[0].strip()):
        return all(map(_FIGURE.fullmatch, fields[1:]))
    # Google Analytics leaves the ids empty, and adds a label in the user's language.
    return all(at < len(fields) and not fields[at].strip() for at in ids)
