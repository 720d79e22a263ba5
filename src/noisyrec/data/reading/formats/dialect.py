"""A text file's dialect: where its header is, and what separates and quotes its fields."""

import csv
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

from noisyrec.data.reading.formats.archives import MAX_LINE_BYTES
from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

# Spaces count only in a file whose lines hold none of these.
SEPARATORS = ("\t", "::", ",", ";", "|")
HEADER_WITHIN_LINES = 20
MAX_COLUMNS = 10_000
# A look at a file's first rows ends after this many characters, so that long lines cannot stall it.
_LOOK_CHARACTERS = 10**7
_START_CHARACTERS = 1 << 19
UNDECODED = re.compile("[\udc80-\udcff]")
_COMMENT = re.compile(r"[#%]+(\s|$)|%%")

csv.field_size_limit(MAX_LINE_BYTES)  # A review may be longer than the default of 128 kB.


class EmptyFile(UserError):
    """A file has no line. Among a folder's parts, that is no fault."""


class StrayQuote(UserError):
    @classmethod
    def on(cls, line: int, effect: str = "") -> "StrayQuote":
        return cls(
            f"line {line} has a stray double quote{effect}. Close it, or write it twice inside a "
            "quoted value. If the file never quotes values, set `quotes: false`."
        )


def not_utf8(place: str) -> str:
    return (
        f"{place} is not UTF-8. Save the file as UTF-8, or name its encoding: "
        "Excel on a Western European or American Windows writes `encoding: cp1252`."
    )


@dataclass(frozen=True)
class Dialect:
    separator: str
    # With "backslash", a quote inside a value is written \" as MySQL does, and not twice.
    quotes: bool | str
    # The lines above the first row.
    skip: int = 0
    names: Sequence[str] = ()
    # The line, from 1, on which a header with `names` starts; 0 if they are not from the file.
    header_line: int = 0


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="surrogateescape", newline="")


def as_utf8(path: Path, encoding: str, target: Path, start_only: bool = False) -> Path:
    try:
        with (
            path.open(encoding=encoding, newline="") as source,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            if start_only:
                copy.write(source.read(_START_CHARACTERS))
            else:
                shutil.copyfileobj(source, copy)
    except UnicodeError:
        raise UserError(f"this is not {encoding} text. Check `encoding`.") from None
    return target


def records(path: Path, dialect: Dialect, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its fields. This is slower than DuckDB."""
    with open_text(path) as file:
        yield from split_records(islice(file, dialect.skip, None), dialect, strict)


def split_records(
    lines: Iterable[str], dialect: Dialect, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    separator = dialect.separator
    if separator == "::":  # The csv module takes one character.
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    elif separator == " ":
        lines = (f"{line.strip()}\n" for line in lines)
    if dialect.quotes == "backslash":
        lines = (re.sub(r'\\(\\)|\\(")', r"\1\2\2", line) for line in lines)
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
    )
    line, is_double = dialect.skip + 1, dialect.separator == "::"
    try:
        for fields in reader:
            yield line, [one.replace("\x1f", "::") for one in fields] if is_double else fields
            line = dialect.skip + reader.line_num + 1
    except csv.Error:
        if strict:
            raise StrayQuote.on(line) from None


def first_records(path: Path, dialect: Dialect, count: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the first `count` records, or fewer if they are very long."""
    seen = 0
    for line, fields in islice(records(path, dialect), count):
        yield line, fields
        if (seen := seen + len(fields) + sum(map(len, fields))) > _LOOK_CHARACTERS:
            return


def find_dialect(path: Path, layout: Layout, header: bool) -> Dialect:
    """Follow the layout's `separator` and `skip_lines`, or guess them from the first lines.

    The header is then the first line with the most recognised names, under any separator.
    Without a header, the columns are called 1, 2 and so on.
    """
    start, quotes = _first_lines(path), layout.get("quotes", True)
    separator, skip = layout.get("separator"), layout.get("skip_lines")
    is_header_placed = header and skip is not None
    if skip is None:
        # Without a header to look for, opening comments would become rows.
        skip = 0 if header else sum(1 for _ in takewhile(_COMMENT.match, start))
    found = {
        one: [
            (line, fields[: MAX_COLUMNS + 1])
            for line, fields in first_records(path, Dialect(one, quotes, skip), HEADER_WITHIN_LINES)
            if any(fields)
        ]
        for one in ([separator] if separator else _separators(start[skip:]))
    }
    widths = {one: Counter(len(fields) for _, fields in rows) for one, rows in found.items()}
    candidates = [
        (line, one, fields)
        for one, rows in found.items()
        for line, fields in rows[: 1 if is_header_placed else None]
    ]
    if not candidates:
        raise EmptyFile("the file is empty. Check its path.")
    candidates.sort(key=lambda candidate: candidate[0])

    def fit(candidate: tuple[int, str, list[str]]) -> tuple[int, ...]:
        _, one, fields = candidate
        splits = sum(map(bool, fields)) > 1
        if header and (known := layout.recognised(fields)):
            return splits, known
        # With no name to go by: the separator that splits most lines, and splits them alike.
        split_lines = sum(lines for width, lines in widths[one].items() if width > 1)
        # Of equals, the one with more fields: 1;2;4,5 has three.
        width = {"::": 1000, "|": 0}.get(one, max(widths[one]))
        return splits, 0, split_lines, one == "\t", widths[one][len(fields)], width

    line, chosen, names = max(candidates, key=fit)
    layout.settle("separator", lambda: chosen)
    layout.settle("skip_lines", lambda: line - 1 if header else skip)
    if not header:
        return Dialect(chosen, quotes, skip, [str(at + 1) for at in range(len(names))])
    if UNDECODED.search("".join(names)):
        raise UserError(not_utf8(f"line {line}"))
    # A name may hold a line break, where a spreadsheet's cell had one.
    dialect = Dialect(chosen, quotes, line + "".join(names).count("\n"), names, line)
    below = [fields for at, fields in found[chosen] if at > line]
    are_numbered = start[0].startswith('"') and _have_row_names(below, len(names))
    if layout.settle("row_names", lambda: are_numbered or None):
        return replace(dialect, names=["", *names], header_line=0)
    return dialect


def _first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        lines = [line[:_START_CHARACTERS] for line in islice(file, HEADER_WITHIN_LINES)]
    if lines and ("\0" in lines[0] or lines[0].startswith(("\udcff\udcfe", "\udcfe\udcff"))):
        raise UserError(
            "this is not UTF-8 text. Save it as CSV in UTF-8; "
            "if it is Excel's Unicode Text, set `encoding: utf-16`."
        )
    if re.match(r'\s*(\[\s*)?\{\s*("[^"]*"|u?\'[^\']*\')\s*:', "".join(lines)):
        raise UserError("this looks like JSON. End the file's name with .json or .jsonl.")
    return lines


def _separators(lines: Sequence[str]) -> Sequence[str]:
    separated = sum(any(one in line for one in SEPARATORS) for line in lines)
    filled = sum(not line.isspace() for line in lines)
    return SEPARATORS if 2 * separated >= filled else (*SEPARATORS, " ")


def _have_row_names(rows: Sequence[Sequence[str]], width: int) -> bool:
    """Say whether the rows are numbered in a column without a name, as by R's `write.table`."""
    numbered = all(len(row) == width + 1 and row[0] == str(at + 1) for at, row in enumerate(rows))
    return numbered and len(rows) > 1 and any(row[-1] for row in rows)
