"""The formats that are first written again with a line for each row: sheets, XML and lists."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook

from noisyrec.data.reading.formats.dialect import (
    HEADER_WITHIN_LINES,
    Dialect,
    StrayQuote,
    find_dialect,
    records,
)
from noisyrec.data.reading.formats.json_table import (
    MAX_DOCUMENT_MEGABYTES,
    MAX_KEY_DEPTH,
    table_of_objects,
)
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.layout import Layout, best_fit
from noisyrec.errors import UserError, unknown

# A spreadsheet keeps 15 digits. A longer number keeps its exponent, to show that it was rounded.
_EXACT_BELOW = 1e15


def sheet_as_text(path: Path, layout: Layout) -> Path:
    """Write a sheet's rows as lines with tabs. Without `sheet`, take the one with the header."""

    def fit(name: str) -> int:
        rows = book.get_sheet_by_name(name).to_python(nrows=HEADER_WITHIN_LINES)
        return max((layout.recognised(list(map(_text, row))) for row in rows), default=-1)

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if len(names) > 1:
                layout.settle("sheet", lambda: best_fit("sheet", {one: fit(one) for one in names}))
            if (name := layout.get("sheet") or names[0]) not in names:
                raise UserError(unknown("sheet", name, names))
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError:
        raise UserError("the workbook is damaged, or has a password. Save it again.") from None
    target, layout.given = layout.new_file(), {**layout.given, "separator": "\t", "quotes": True}
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(map(_text, row) for row in rows)
    return target


def _text(cell: object) -> str:
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < _EXACT_BELOW
        return str(int(cell)) if whole else f"{cell:.15G}"
    return " ".join(str(cell).splitlines())


def open_xml(path: Path, layout: Layout) -> Table:
    """Take each element that `rows_under` names for a row, and its children for the columns."""
    if path.stat().st_size > MAX_DOCUMENT_MEGABYTES * 1e6:
        raise UserError(f"XML is read up to {MAX_DOCUMENT_MEGABYTES} MB. Save the rows as CSV.")
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"this XML cannot be read: {error}. Mend it, or save it as CSV.") from None
    repeated = Counter[str]()
    for parent in root.iter():
        repeated |= Counter(_local(child.tag) for child in parent if len(child) or child.attrib)
    tag = layout.settle("rows_under", lambda: max(repeated, key=repeated.__getitem__, default=None))
    if tag not in repeated:
        raise UserError(f"this XML has no element <{tag or 'item'}> for each row. Save it as CSV.")
    return table_of_objects(
        (_content(one) for one in root.iter() if _local(one.tag) == tag), layout
    )


def _content(element: ElementTree.Element, depth: int = 0) -> Any:
    text = (element.text or "").strip()
    if text or depth == MAX_KEY_DEPTH or not (len(element) or element.attrib):
        return "".join(element.itertext())
    found: dict[str, list[Any]] = {_local(key): [value] for key, value in element.items()}
    for child in element:
        found.setdefault(_local(child.tag), []).append(_content(child, depth + 1))
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}


def _local(tag: str) -> str:
    """Leave out the namespace, such as the `g:` of Google's feeds."""
    return tag.rpartition("}")[2]


def open_lists(path: Path, layout: Layout) -> Table:
    """Read lines as `line_holds` describes them. A line without a user is a user of its own."""
    dialect = find_dialect(path, layout, False)

    def lines(limit: int | None) -> Iterator[tuple[int, list[str]]]:
        found = records(path, dialect, strict=True)
        return islice(((line, fields) for line, fields in found if any(fields)), limit)

    line, fields = next(lines(1))
    if "skip_lines" in layout.guesses and layout.recognised(fields[:1]):
        layout.guesses["skip_lines"], dialect = line, replace(dialect, skip=line)
    first = [fields for _, fields in lines(HEADER_WITHIN_LINES)]
    *start, form = layout.settle("line_holds", lambda: _guess_parts(first)).split()

    target, users = layout.new_file(), Counter[str]()
    with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        for line, whole in lines(HEADER_WITHIN_LINES if layout.names_only else None):
            if re.search("[\r\n]", "".join(whole)):
                raise StrayQuote.on(line, ", which swallows the lines after it")
            fields = _split(whole, form)
            at = len(start) - 1
            if start[at] == "length" and fields[at:] and not _is_length(fields, at):
                raise UserError(
                    f"its lists start with their lengths, but line {line} says {fields[at]!r} "
                    f"and has {len(fields) - len(start)} items. Mend the line."
                )
            user = fields[0] if start[0] == "user" else str(line - dialect.skip - 1)
            users[user] += 1
            writer.writerows((user, item) for item in fields[len(start) :])
    table = TextTable(target, layout, Dialect(",", True, 0, ["user", "item"]))
    if repeats := users.total() - len(users):
        table.warnings = [
            f"{repeats:,} lines start as an earlier one does, and count as the same user. If the "
            "lines hold only items, start each with a user's id; if not, join each user's lines."
        ]
    return table


def _guess_parts(lines: Sequence[Sequence[str]]) -> str:
    """Guess `line_holds`. A field is a length if it counts those after it on nearly all lines."""
    # In `user<tab>item item item`, the second field is the list.
    form = "list" if max(map(len, lines), default=0) == 2 else "items"
    lists = [_split(fields, form) for fields in lines]
    for at, start in enumerate(("length", "user length")):
        lengths = [len(fields) for fields in lists if _is_length(fields, at)]
        # User 1 may have one item and user 2 two, and everyone's first item may be the same.
        by_chance = len(set(lengths)) == 1 if at else lengths == list(range(2, len(lengths) + 2))
        if len(lengths) >= max(3, 0.8 * len(lists)) and not by_chance:
            return f"{start} {form}"
    return f"user {form}"


def _split(fields: Sequence[str], form: str) -> list[str]:
    items = re.split(r"[\s,;|\[\]]+", " ".join(fields[1:])) if form == "list" else fields[1:]
    return [fields[0].strip(), *filter(str.strip, items)]


def _is_length(fields: Sequence[str], at: int) -> bool:
    return at < len(fields) and fields[at].strip() == str(len(fields) - at - 1)
