"""Turning XML, Python's literals and flawed JSON into lines of JSON, one for each row."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4
from xml.etree import ElementTree

from noisyrec.data.reading.formats.archives import MAX_LINE_BYTES
from noisyrec.data.reading.formats.dialect import open_text
from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

# A whole document is held in memory, at about ten times its size.
MAX_DOCUMENT_MEGABYTES = 200
# What lies deeper is the value of a column, and gives no columns of its own.
MAX_KEY_DEPTH = 10
# An escaped backslash and a whole pair are matched first, so that only half a pair is captured.
_HALF_PAIR = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")
_PYTHON_ROW = re.compile(r"\s*\{\s*u?'")


def as_lines(rows: Iterable[Any], scratch: Path) -> Path:
    target = scratch / uuid4().hex
    with target.open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return target


def mended(path: Path, scratch: Path) -> Path:
    """Copy a file of JSON, and rewrite only the lines that DuckDB would refuse.

    A line of Python's literals becomes JSON. Half of a surrogate pair, which a text that was cut
    inside an emoji ends in, stays as the six characters of its escape.
    """
    target = scratch / uuid4().hex
    with (
        open_text(path) as file,
        target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as copy,
    ):
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
            row = _from_python(line, number) if _PYTHON_ROW.match(line) else line
            copy.write(_HALF_PAIR.sub(lambda one: f"\\{one[0]}" if one[1] else one[0], row))
    return target


def _from_python(line: str, number: int) -> str:
    try:
        return json.dumps(ast.literal_eval(line.strip()), default=sorted) + "\n"
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise UserError(
            f"line {number} has single quotes, as Python writes them, but is no literal of "
            "Python's. Write each row with json.dumps."
        ) from None


def is_xml(path: Path) -> bool:
    with open_text(path) as file:
        return file.read(100).lstrip().startswith(("<?xml", "<rss", "<feed"))


def xml_as_lines(path: Path, scratch: Path, layout: Layout) -> Path:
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
    return as_lines((_content(one) for one in root.iter() if _local(one.tag) == tag), scratch)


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
