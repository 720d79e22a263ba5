"""Turning a line for each user into a line for each of their items."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from uuid import uuid4

from noisyrec.data.reading.formats.dialect import (
    HEADER_WITHIN_LINES,
    Dialect,
    Recogniser,
    StrayQuote,
    find_dialect,
    records,
)
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

_STARTS = {None: "user", 0: "length", 1: "user length"}


def open_lists(
    path: Path,
    scratch: Path,
    layout: Layout,
    recognised: Recogniser,
    start_only: bool,
    is_sheet: bool,
) -> TextTable:
    """Read lines as `line_holds` describes them. A line without a user is a user of its own."""
    dialect = find_dialect(path, layout, False, recognised, is_sheet)

    def lines(limit: int | None) -> Iterator[tuple[int, list[str]]]:
        found = records(path, dialect, strict=True)
        return islice(((line, fields) for line, fields in found if any(fields)), limit)

    line, fields = next(lines(1))
    if "skip_lines" in layout.guesses and recognised(fields[:1]):
        layout.guesses["skip_lines"], dialect = line, replace(dialect, skip=line)
    first = [fields for _, fields in lines(HEADER_WITHIN_LINES)]
    *start, form = layout.settle("line_holds", lambda: _guess_parts(first)).split()

    target, users = scratch / uuid4().hex, Counter[str]()
    with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        for line, whole in lines(HEADER_WITHIN_LINES if start_only else None):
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
    table = TextTable(target, layout, Dialect(",", True, 0, ["user", "item"]), "line")
    if repeats := users.total() - len(users):
        table.warnings = [
            f"{repeats:,} lines start as an earlier one does, and count as the same user. If the "
            "lines hold only items, start each with a user's id; if not, join each user's lines."
        ]
    return table


def _guess_parts(lines: Sequence[Sequence[str]]) -> str:
    # In `user<tab>item item item`, the second field is the list.
    form = "list" if max(map(len, lines), default=0) == 2 else "items"
    return f"{_STARTS[_place_of_length([_split(fields, form) for fields in lines])]} {form}"


def _split(fields: Sequence[str], form: str) -> list[str]:
    items = re.split(r"[\s,;|\[\]]+", " ".join(fields[1:])) if form == "list" else fields[1:]
    return [fields[0].strip(), *filter(str.strip, items)]


def _is_length(fields: Sequence[str], at: int) -> bool:
    return at < len(fields) and fields[at].strip() == str(len(fields) - at - 1)


def _place_of_length(lists: Sequence[Sequence[str]]) -> int | None:
    """Find the field that counts the fields after it, on nearly all of these lines."""
    for at in (0, 1):
        lengths = [len(fields) for fields in lists if _is_length(fields, at)]
        # User 1 may have one item and user 2 two, and everyone's first item may be the same.
        by_chance = len(set(lengths)) == 1 if at else lengths == list(range(2, len(lengths) + 2))
        if len(lengths) >= max(3, 0.8 * len(lists)) and not by_chance:
            return at
    return None
