"""Where a text file's header is, and what separates its fields."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from noisyrec.errors import UserError

SEPARATORS = ("\t", "::", ",", ";", "|")
HEADER_WITHIN_LINES = 20


@dataclass(frozen=True)
class Layout:
    separator: str
    quotes: bool
    # The lines above the first row.
    skip: int = 0
    names: Sequence[str] = ()
    # The line, from 1, on which a header with `names` starts; 0 if they are not from the file.
    header_line: int = 0


def records(path: Path, layout: Layout, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and its fields. Slow: for headers and untidy files."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        lines: Iterator[str] = islice(file, layout.skip, None)
        separator = layout.separator
        if separator == "::":  # The csv module takes one character.
            lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
        reader = csv.reader(
            lines,
            delimiter=separator,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE,
        )
        line = layout.skip + 1
        try:
            for fields in reader:
                yield line, [field.replace("\x1f", "::") for field in fields]
                line = layout.skip + reader.line_num + 1
        except csv.Error:
            if strict:
                raise UserError(
                    f"line {line} has a stray double quote. Close it, or write it twice inside a "
                    "quoted value. If the file never quotes values, set `quotes: false`."
                ) from None


def find_layout(
    path: Path, quotes: bool, header: bool, recognised: Callable[[Sequence[str]], int]
) -> Layout:
    """The first line with the most `recognised` names is the header, under any separator.

    Without a header, the columns are called 1, 2 and so on.
    """
    candidates = [
        (line, separator, fields)
        for separator in SEPARATORS
        for line, fields in islice(records(path, Layout(separator, quotes)), HEADER_WITHIN_LINES)
        if any(fields)
    ]
    if not candidates:
        raise UserError("the file is empty. Check its path.")
    if any("\0" in field for _, _, fields in candidates for field in fields):
        raise UserError("this is not UTF-8 text. Save it as CSV in UTF-8.")
    candidates.sort(key=lambda candidate: candidate[0])

    def fit(candidate: tuple[int, str, list[str]]) -> tuple[bool, int]:
        fields = candidate[2]
        return sum(map(bool, fields)) > 1, recognised(fields) if header else 0

    line, separator, names = max(candidates, key=fit)
    if not header:
        return Layout(separator, quotes, 0, [str(at + 1) for at in range(len(names))])
    if any("\udc80" <= letter <= "\udcff" for name in names for letter in name):
        raise UserError(f"line {line} is not UTF-8. Save the file as UTF-8.")
    # A name may hold a line break, where a spreadsheet's cell had one.
    return Layout(separator, quotes, line + "".join(names).count("\n"), names, line)
