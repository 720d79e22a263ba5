"""Where a file's header is, and which of its columns hold the user, the item and the rating."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from noisyrec.errors import UserError

SEPARATORS = ("\t", "::", ",", ";", "|")
HEADER_WITHIN_LINES = 20
USUAL_NAMES = {
    "user": ("user", "userid", "uid", "customer", "customerid"),
    "item": ("item", "itemid", "iid", "movie", "movieid", "product", "productid", "sku"),
    "rating": ("rating", "ratings", "stars", "score"),
}


@dataclass(frozen=True)
class Layout:
    separator: str
    # The line that holds the header, from 1; 0 if there is none.
    header_line: int
    width: int
    # Positions of `user`, `item` and, if the file has one, `rating`.
    positions: Mapping[str, int]


def records(
    path: Path, separator: str, skip: int = 0, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and its fields. Slow: for headers and untidy files."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        lines: Iterator[str] = islice(file, skip, None)
        if separator == "::":  # The csv module takes one character.
            lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = skip + 1
        try:
            for fields in reader:
                yield line, fields
                line = skip + reader.line_num + 1
        except csv.Error:
            if strict:
                raise UserError(
                    f"line {line} has a stray double quote. Close it, or write it twice "
                    "inside a quoted value."
                ) from None


def find_header(path: Path, columns: Mapping[str, str]) -> Layout:
    """The first line that names a user column and an item column, under any separator."""
    candidates = [
        (line, separator, fields)
        for separator in SEPARATORS
        for line, fields in islice(records(path, separator), HEADER_WITHIN_LINES)
        if any(fields)
    ]
    if not candidates:
        raise UserError("the file is empty. Check `path`.")
    if any("\0" in field for _, _, fields in candidates for field in fields):
        raise UserError("this is not UTF-8 text. Unpack it, or save it as CSV in UTF-8.")
    candidates.sort(key=lambda candidate: candidate[0])
    line, separator, names = max(
        candidates,
        key=lambda candidate: (
            sum(bool(_matches(role, candidate[2], columns)) for role in ("user", "item")),
            len(candidate[2]) > 1,
        ),
    )
    return Layout(separator, line, len(names), find_columns(names, columns))


def find_columns(names: Sequence[str], columns: Mapping[str, str]) -> dict[str, int]:
    positions = {}
    for role in USUAL_NAMES:
        matches = _matches(role, names, columns)
        if len(matches) == 1:
            positions[role] = matches[0]
        elif matches or role != "rating" or role in columns:
            problem = "several columns could be" if matches else "no column is"
            raise UserError(
                f"{problem} the {role}{f' {columns[role]!r}' if role in columns else ''}. "
                f"The columns are {', '.join(repr(name.strip()) for name in names)}. "
                f"Name it under this source, as `columns: {{{role}: NAME}}`."
            )
    if len(set(positions.values())) < len(positions):
        raise UserError("one column has two roles. Name user, item and rating under `columns`.")
    return positions


def _matches(role: str, names: Sequence[str], columns: Mapping[str, str]) -> list[int]:
    if role in columns:
        wanted = columns[role].strip().casefold()
        return [at for at, name in enumerate(names) if name.strip().casefold() == wanted]
    # RecBole's headers read `user_id:token`.
    plain = [re.sub(r":(token|float)$|[\s_-]", "", name.strip().casefold()) for name in names]
    return [at for at, name in enumerate(plain) if name in USUAL_NAMES[role]]
