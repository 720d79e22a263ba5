"""Reading an items file as shops export it: with variants, parents, images and totals."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.data.items import terms
from noisyrec.data.items.matching import respelled
from noisyrec.data.reading.columns import bare_name, plain_name, position_of, positions_of, shown
from noisyrec.data.reading.formats.table import TOTAL, Column, Table
from noisyrec.data.reading.layout import File
from noisyrec.data.reading.opening import id_column, open_by_id
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.reading.tidying import filled, marks_first_lines
from noisyrec.errors import UserError, naming

_PRODUCT_NAMES = ("handle", "urlhandle", "productid", "itemgroupid", "groupid", "styleid")
_PARENT_NAMES = ("parent", "parentsku", "parentid", "postparent")
_TITLE = re.compile("(?i)title|name|text|desc|abstract")


@dataclass(frozen=True)
class ItemFile:
    """Holds what was read of an items file, and what `init` says about the reading."""

    # Text by item id.
    table: pd.DataFrame
    # The source's settings that were open, as they were guessed.
    guesses: dict[str, Any]
    # The ids that `where` and `drop` left out.
    left_out: list[str]
    lines_without_item: int
    warnings: list[str]
    # The columns in which an item's lines differ, where all columns were read.
    varying: Sequence[str] = ()


@contextmanager
def open_items(file: File, **options: Any) -> Iterator[tuple[Table, list[str]]]:
    """Open an items file. The settings that a message advises are put under `item_file`."""
    try:
        with open_by_id(file, "item", **options) as (table, names):
            yield table, names
    except UserError as error:
        own = r"`((?:sheet|rows_under|keep|quotes|encoding): [^`]+)`"
        raise UserError(re.sub(own, r"`item_file: {\1}`", str(error))) from None


def read_item_file(
    file: File, wanted: Sequence[str] | None, scratch: Path | None = None, strict: bool = False
) -> ItemFile:
    """Read the `wanted` columns under those names. With None, read them all."""
    if not file.layout.get("films"):
        return _read(file, wanted, scratch, strict)
    films = _films(_read(file, None, scratch, strict).table)
    with naming(file.path):
        names = list(films) if wanted is None else wanted
        table = films.iloc[:, _positions(names, list(films))].set_axis(names, axis=1)
    return ItemFile(table, {}, [], 0, [])


def _read(file: File, wanted: Sequence[str] | None, scratch: Path | None, strict: bool) -> ItemFile:
    with open_items(file, scratch=scratch, strict=strict) as (table, names):
        layout, row_filter = table.layout, RowFilter(file.layout)
        key = id_column("item", names, layout.get("columns", {}))
        layout.roles = {names[key]: "item"}
        plain = ["" if at == key else plain_name(name) for at, name in enumerate(names)]
        usable = [name for name in plain if name not in ("", "item") and plain.count(name) == 1]
        chosen = usable if wanted is None else wanted
        positions = _positions(chosen, plain)
        rules = row_filter.rules(names, {"item": key})
        cells = _completed(table, names, key, [*positions, *(rule.position for rule in rules)])
        ids = cells[key].series()
        # A file that was joined from several may repeat its header.
        is_item = ~ids.isin(["", "NULL", "\\N", names[key]]) & ~_are_totals(ids)
        if not is_item.any():
            raise UserError(
                f"{shown(names[key])} is empty. Name the ids as `columns: {{item_key: NAME}}`."
            )
        items = {at: one.where(is_item.to_numpy()) for at, one in cells.items()}
        cells, rule = row_filter.sift(table, items, rules), layout.get("respell")
        values = {
            name: _values(cells[at], names[at]) for name, at in zip(chosen, positions, strict=True)
        }
        rows = pd.DataFrame(values, index=pd.Index(respelled(cells[key].series(), rule)))
        # In a format that has real numbers, a point is always a decimal point.
        if table.unit == "line" and (decimal := layout.get("decimal")):
            for name in (name for name in rows if layout.get("features", {}).get(name) == "number"):
                rows[name] = terms.unambiguous(rows[name], decimal)
        first = rows[~rows.index.duplicated()].rename_axis("item")
        varying = {} if layout.get("keep") else _varying(rows, first)
        for name, item in varying.items() if wanted is not None else ():
            raise UserError(
                f"the item {shown(item)} has several lines, which differ in {shown(name)}. Keep "
                "one of them, or take each item's first with `keep: first`."
            )
    guesses: dict[str, Any] = {"item_file": layout.guesses} if layout.guesses else {}
    if "item_key" not in layout.get("columns", {}):
        guesses["columns"] = {"item_key": names[key]}
    left_out = sorted(set(respelled(ids[is_item], rule)) - set(rows.index)) if rules else []
    return ItemFile(
        first,
        guesses,
        left_out,
        int((~is_item).sum()),
        row_filter.warnings(),
        list(varying),
    )


def _positions(wanted: Sequence[str], plain: list[str]) -> list[int]:
    if "item" in wanted:
        raise UserError("`item` names the ids, and cannot be a feature. Rename the column.")
    return [position_of("features", name, plain, {}) for name in wanted]


def _completed(table: Table, names: list[str], key: int, used: list[int]) -> dict[int, Column]:
    """Read the ids and the `used` columns, and fill a variant's empty cells from its product."""
    layout = table.layout
    _guess_variants(table, names, key)
    fills = positions_of("fill_down", layout.get("fill_down"), names, {})
    within, parent = (
        positions_of(one, [layout.get(one)], names, {"item": key})
        for one in ("fill_within", "parent")
    )
    # WooCommerce names a parent by its SKU, or as `id:109`.
    targets = [at for at, name in enumerate(names) if parent and bare_name(name) in ("id", "sku")]
    cells = table.read([key, *used, *within, *parent, *targets])
    for at in set(fills) & cells.keys():
        cells[at] = filled(cells[at], cells[within[0]] if within else None)
    if parent:
        references = cells[parent[0]].series().str.removeprefix("id:")
        rows = pd.concat(cells[at].series() for at in (*targets, key))
        row_of = pd.Series(rows.index, rows)[lambda one: ~one.index.duplicated("last")]
        parents = references.map(row_of.drop("", errors="ignore")).fillna(-1).to_numpy(int)
        for at in set(used) - {key}:
            inherits = cells[at].holds("") & (parents >= 0)
            cells[at] = cells[at].where(np.where(inherits, parents, np.arange(len(parents))))
    return cells


def _guess_variants(table: Table, names: list[str], key: int) -> None:
    """Find a column that names each line's parent, or one that groups a product's lines."""
    layout, bare = table.layout, list(map(bare_name, names))
    if layout.get("built_in"):
        return
    parents = (at for at, name in enumerate(bare) if name in _PARENT_NAMES and at != key)
    layout.settle("parent", lambda: next((names[at] for at in parents), None))
    titles = [table.sample_of(at) for at, name in enumerate(names) if _TITLE.search(name)]
    groups = (0, key, *(at for at, name in enumerate(bare) if name in _PRODUCT_NAMES))
    fitting = (at for at in groups for one in titles if marks_first_lines(table.sample_of(at), one))
    if layout.get("fill_down") == [] or (group := next(fitting, None)) is None:
        return
    lines = pd.DataFrame(table.sample).iloc[:, : len(names)].fillna("")
    is_first_only = (lines != "").any() & (lines[lines[group].duplicated()] == "").all()
    own = [names[at] for at in lines.columns[is_first_only] if at != key and names[at]]
    layout.settle("fill_within", lambda: names[group])
    layout.settle("fill_down", lambda: own)
    layout.settle("keep", lambda: "first" if group == key else None)


def _are_totals(ids: pd.Series) -> pd.Series:
    """Mark the rows of totals. One line in the middle may be an item called Total."""
    says_so = ids.str.fullmatch(TOTAL.pattern, case=False)
    is_edge = pd.Series(ids.index.isin([0, len(ids) - 1]))
    return says_so & (is_edge | (says_so.sum() > 1))


def _values(column: Column, name: str) -> pd.api.extensions.ExtensionArray:
    # An accent may be part of its letter, or a character of its own.
    texts = terms.without_placeholders(column.texts.to_pandas()).str.normalize("NFC")
    if name.casefold().endswith(":token_seq") and not _TITLE.search(name):
        texts = texts.str.replace(r",?\s+", "|", regex=True)  # RecBole's lists.
    return texts.array.take(column.codes)


def _varying(rows: pd.DataFrame, first: pd.DataFrame) -> dict[str, str]:
    """Give each column in which a later line contradicts an item's first, with one such item."""
    if len(first) == len(rows):
        return {}
    differs = (rows != first.loc[rows.index]) & (rows != "")
    return {name: cells.idxmax() for name, cells in differs.items() if cells.any()}


def _films(table: pd.DataFrame) -> pd.DataFrame:
    """Take the title, genres and year from MovieLens's layouts: RecBole's, 100K's and 1M's."""
    if "release_year" in table:
        title, genres = table["movie_title"], table["class"]
        year = table["release_year"].str.extract(r"^(\d{4})$")[0]
    else:
        title, year = table["title"], table["title"].str.extract(r".*\((\d{4})\)")[0]
        genres = table.get("genres")
    if "unknown" in table:  # 100K has a column of 0 and 1 for each genre, from this one on.
        flags = table.loc[:, "unknown":] == "1"
        genres = flags.apply(lambda row: "|".join(row.index[row]), axis=1)
    return pd.DataFrame({"title": title, "genres": genres, "year": year.fillna("")})
