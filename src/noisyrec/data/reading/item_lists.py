"""Cells that list several items, and the row that each of those items gets."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import Column, connected
from noisyrec.data.reading.layout import setting
from noisyrec.errors import UserError

SEPARATORS = (",", ";", "|", "\n", " ")
_SAMPLE = 2000
# As JSON, Parquet, Python and PostgreSQL write a list.
_BRACKETED = r"(?s)^(\[.*\]|\{[^:]*\}|)$"
_THOUSANDS = re.compile(r"\d{1,3}([, ]\d{3}){1,4}")


def guess_separator(texts: pa.Array, feedback: str, warnings: list[str]) -> str:
    """Guess what separates the items in a cell, or "" if a cell is one item.

    Only lists in brackets and plain lists of ids are taken apart. Others add to `warnings`.
    """
    if pc.all(pc.match_substring_regex(texts, _BRACKETED)).as_py():
        # NumPy writes no commas.
        for mark in (",", " "):
            if pc.any(pc.match_substring(texts, mark)).as_py():
                return mark
    for one in SEPARATORS:
        several = texts.filter(pc.match_substring(texts, one))
        sample = several[:: max(1, len(several) // _SAMPLE)]
        lists = _lists_in(sample, one)
        are_ids, are_most = _are_ids(lists), 2 * len(several) >= len(texts)
        sizes = set(map(len, lists))
        # An id of several parts has a fixed number of them, and a list has no one score.
        is_plain = are_ids and are_most and len(sizes) > 2 and feedback == "events"
        if is_plain and not all(map(_THOUSANDS.fullmatch, sample.to_pylist())):
            return one
        if are_ids or (4 * len(several) >= len(texts) and _repeat(sample, one)):
            warnings.append(
                f"An item such as {shown(sample[0].as_py())} looks like a list, and counts as one "
                f"item. If it is a list, set {setting('item_separator', one)}; "
                'if not, set it to "".'
            )
            break
    return ""


def _lists_in(texts: pa.Array, separator: str) -> list[list[str]]:
    cells = pc.split_pattern(texts, separator).to_pylist()
    return [[item.strip() for item in cell if item.strip()] for cell in cells]


def split_items(texts: pa.Array, separator: str) -> pa.ListArray:
    """Split each cell by itself: as a list if it is in brackets, and otherwise at `separator`."""
    plain, is_list = pc.split_pattern(texts, separator), pc.match_substring_regex(texts, _BRACKETED)
    inner = pc.if_else(is_list, pc.utf8_slice_codeunits(texts, 1, -1), None)
    if separator == " ":
        spaced = pc.replace_substring_regex(inner, r"\s+", ",")
        quoted = pc.replace_substring_regex(inner, r"'\s+'", "','")
        inner = pc.if_else(pc.match_substring_regex(inner, "^'|,"), quoted, spaced)
    with connected() as database:
        cells = database.from_arrow(pa.table({"t": inner}))
        found = cells.project("TRY_CAST('[' || t || ']' AS VARCHAR[])").to_arrow_table()[0]
    items = found.combine_chunks().cast(plain.type)
    if pc.any(pc.match_substring_regex(items.flatten(), r"^[\[{(].*[\]})]$")).as_py():
        raise UserError(
            f"its items are lists of records, such as {shown(texts[-1].as_py())}. "
            "Write a row for each pair, as pandas' json_normalize does."
        )
    if pc.index(items.flatten(), "...").as_py() >= 0:
        raise UserError("its lists are cut short with '...'. Write a row for each pair.")
    return pc.coalesce(items, plain)


def _are_ids(lists: Sequence[Sequence[str]]) -> bool:
    """Say whether all parts are one word with a digit, and have the same letters or length."""
    items = {item for one in lists for item in one}
    if max(map(len, lists), default=0) < 2:
        return False
    if not all(re.search(r"\d", item) and " " not in item for item in items):
        return False
    return len({re.sub(r"\d", "", item) for item in items}) == 1 or len(set(map(len, items))) == 1


def _repeat(texts: pa.Array, separator: str) -> bool:
    """Say whether a few parts recur in any place, as items do and the words of titles do not."""
    lists = [one for one in _lists_in(texts, separator) if one]
    firsts, later = {one[0] for one in lists}, {item for one in lists for item in one[1:]}
    are_few = 3 * len(firsts | later) <= sum(map(len, lists))
    return bool(lists) and are_few and 2 * len(firsts & later) > len(firsts)


def exploded(cells: Mapping[int, Column], at: int, lists: pa.ListArray) -> dict[int, Column]:
    """Give each listed item a row. A list without items leaves one row, whose item is empty."""
    listed = Column.joined([lists.flatten().dictionary_encode(null_encoding="encode")])
    is_item = ~listed.holds("")
    sizes = np.bincount(np.asarray(lists.value_parent_indices())[is_item], minlength=len(lists))
    starts = np.cumsum(sizes) - sizes
    nothing = pa.array([""]).dictionary_encode()
    items = Column.joined([listed.where(is_item).encoded(), nothing])
    starts[sizes == 0] = len(items.codes) - 1
    per_row = np.maximum(sizes, 1)[cells[at].codes]
    rows = np.repeat(np.arange(len(per_row)), per_row)
    places = np.repeat(starts[cells[at].codes] - (np.cumsum(per_row) - per_row), per_row)
    others = {other: column.where(rows) for other, column in cells.items() if other != at}
    return others | {at: items.where(places + np.arange(len(rows))).compact()}
