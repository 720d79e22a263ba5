"""From a line for each user to a line for each of their items."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from uuid import uuid4

from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.formats.text_layout import (
    HEADER_WITHIN_LINES,
    Layout,
    Recogniser,
    find_layout,
    records,
)
from noisyrec.errors import UserError


def open_lists(
    path: Path, scratch: Path, quotes: bool, recognised: Recogniser, start_only: bool
) -> TextTable:
    """A list may start with its length. If that is the line's first field, the line is the user."""
    layout = find_layout(path, quotes, False, recognised)

    def lines(limit: int | None) -> Iterator[tuple[int, list[str]]]:
        found = (
            (line, fields) for line, fields in records(path, layout, strict=True) if any(fields)
        )
        return islice(found, limit)

    first = [fields for _, fields in lines(HEADER_WITHIN_LINES)]
    # As in `user<tab>item item item`, where the second field is the list.
    nested, header = max(map(len, first)) == 2, int(recognised(first[0][:1]) > 0)

    def lists(limit: int | None) -> Iterator[tuple[int, list[str]]]:
        for line, (user, *items) in islice(lines(limit), header, None):
            items = re.split(r"[\s,;|\[\]]+", " ".join(items)) if nested else items
            yield line, [user.strip(), *filter(str.strip, items)]

    length_at = _place_of_length([fields for _, fields in lists(HEADER_WITHIN_LINES)])
    target, users = scratch / uuid4().hex, Counter[str]()
    with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        for line, fields in lists(HEADER_WITHIN_LINES if start_only else None):
            user, items = fields[0], fields[1:]
            if length_at is not None:
                items = fields[length_at + 1 :]
                if not _is_length(fields, length_at) and fields[length_at:]:
                    raise UserError(
                        f"its lists start with their lengths, but line {line} says "
                        f"{fields[length_at]!r} and has {len(items)} items. Mend the line."
                    )
            if length_at == 0:
                user = str(line - layout.skip - header - 1)
            users[user] += 1
            writer.writerows((user, item) for item in items)
    table = TextTable(target, scratch, Layout(",", True, 0, ["user", "item"]), None, "line")
    if repeats := users.total() - len(users):
        table.warnings = [
            f"{repeats:,} lines start as an earlier one does, and count as the same user. If the "
            "lines hold only items, start each with a user's id; if not, join each user's lines."
        ]
    return table


def _is_length(fields: Sequence[str], at: int) -> bool:
    return at < len(fields) and fields[at].strip() == str(len(fields) - at - 1)


def _place_of_length(lists: Sequence[Sequence[str]]) -> int | None:
    """Which field counts the fields after it, on nearly all of these lines."""
    for at in (0, 1):
        lengths = [len(fields) for fields in lists if _is_length(fields, at)]
        # User 1 may have one item and user 2 two, and everyone's first item may be the same.
        by_chance = len(set(lengths)) == 1 if at else lengths == list(range(2, len(lengths) + 2))
        if len(lengths) >= max(3, 0.8 * len(lists)) and not by_chance:
            return at
    return None
