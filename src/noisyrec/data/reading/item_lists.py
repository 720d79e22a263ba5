"""Cells that list several items, and the row that each of those items gets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import Column, connected
from noisyrec.data.reading.row_filter import setting
from noisyrec.errors import UserError

SEPARATORS = (",", ";", "|", "\n", " ")
_SAMPLE = 2000
# As JSON, Parquet, Python and PostgreSQL write a list.
_BRACKETED = r"(?s)^(\[.*\]|\{[^:]*\}|)$"
_THOUSANDS = re.compile(r"\d{1,3}([, ]\d{3}){1,4}")


@dataclass(frozen=True)
class ItemLists:
    # The items of each distinct text of the column; None if each cell is one item.
    items: pa.ListArray | None = None
    warnings: list[str] = field(default_factory=list)


def find_item_lists(texts: pa.Array, separator: str | None, is_scored: bool) -> ItemLists:
    """Without a `separator`, only lists in brackets and plain lists of ids are taken apart."""
    if separator == "":
        return ItemLists()
    if (items := _unbracketed(texts)) is not None:
        return ItemLists(items)
    if separator:
        return ItemLists(pc.split_pattern(texts, separator))
    for one in SEPARATORS:
        several = texts.filter(pc.match_substring(texts, one))
        sample = several[:: max(1, len(several) // _SAMPLE)]
        lists = _lists_in(sample, one)
        are_ids, are_most = _are_ids(lists), 2 * len(several) >= len(texts)
        sizes = set(map(len, lists))
        # An id of several parts has a fixed number of them, and a list has no one score.
        is_plain = are_ids and are_most and len(sizes) > 2 and not is_scored
        if is_plain and not all(map(_THOUSANDS.fullmatch, sample.to_pylist())):
            return ItemLists(pc.split_pattern(texts, one))
        if are_ids or (4 * len(several) >= len(texts) and _repeat(sample, one)):
            return ItemLists(
                warnings=[
                    f"An item such as {shown(sample[0].as_py())} looks like a list, and counts as "
                    f"one item. If it is a list, set {setting('item_separator', one)}; "
                    'if not, set it to "".'
                ]
            )
    return ItemLists()


def _lists_in(texts: pa.Array, separator: str) -> list[list[str]]:
    cells = pc.split_pattern(texts, separator).to_pylist()
    return [[item.strip() for item in cell if item.strip()] for cell in cells]


def _unbracketed(texts: pa.Array) -> pa.ListArray | None:
    if not pc.all(pc.match_substring_regex(texts, _BRACKETED)).as_py():
        return None
    if not pc.any(pc.match_substring_regex(texts, r"[, ]")).as_py():
        return None
    # NumPy writes no commas.
    inner = pc.utf8_slice_codeunits(texts, 1, -1)
    if not pc.any(pc.match_substring(texts, ",")).as_py():
        is_quoted = pc.any(pc.starts_with(inner, "'")).as_py()
        gap = (r"'\s+'", "','") if is_quoted else (r"\s+", ",")
        inner = pc.replace_substring_regex(inner, *gap)
    with connected() as database:
        cells = database.from_arrow(pa.table({"t": inner}))
        found = cells.project("TRY_CAST('[' || t || ']' AS VARCHAR[])").to_arrow_table()[0]
    items = found.combine_chunks()
    if items.null_count:
        return None
    if pc.any(pc.match_substring_regex(items.flatten(), r"^[\[{(].*[\]})]$")).as_py():
        raise UserError(
            f"its items are lists of records, such as {shown(texts[-1].as_py())}. "
            "Write a row for each pair, as pandas' json_normalize does."
        )
    if pc.index(items.flatten(), "...").as_py() >= 0:
        raise UserError("its lists are cut short with '...'. Write a row for each pair.")
    return items


def _are_ids(lists: Sequence[Sequence[str]]) -> bool:
    """All are one word with a digit, and have the same letters or the same length."""
    items = {item for one in lists for item in one}
    if max(map(len, lists), default=0) < 2:
        return False
    if not all(re.search(r"\d", item) and " " not in item for item in items):
        return False
    return len({re.sub(r"\d", "", item) for item in items}) == 1 or len(set(map(len, items))) == 1


def _repeat(texts: pa.Array, separator: str) -> bool:
    """Whether the same few parts recur in any place, as items do and the words of titles do not."""
    lists = [one for one in _lists_in(texts, separator) if one]
    firsts, later = {one[0] for one in lists}, {item for one in lists for item in one[1:]}
    are_few = 3 * len(firsts | later) <= sum(map(len, lists))
    return bool(lists) and are_few and 2 * len(firsts & later) > len(firsts)


def exploded(cells: Mapping[int, Column], at: int, lists: pa.ListArray) -> dict[int, Column]:
    """A list without items leaves one row, whose item is empty."""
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
