"""What `init` makes of an items file: which column matches the interactions, and the features."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.cli.init.flags import spelled
from noisyrec.config.locations import DataFile
from noisyrec.data.interactions import Interactions
from noisyrec.data.items import terms
from noisyrec.data.items.features import PublicItems, numbers_in
from noisyrec.data.items.item_file import ItemFile, open_items, read_item_file
from noisyrec.data.items.matching import best_match, best_respelling, both_spellings, respelled
from noisyrec.data.items.suggestions import describes_an_item, followers, kind_of, suggest
from noisyrec.data.reading.columns import MAX_LISTED, listed, matches, plain_name, shown
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.opening import id_column
from noisyrec.errors import UserError, unknown

SHOWN_ITEMS, SHOWN_NEIGHBOURS = 3, 2
_HIDDEN = "(?i)draft|archived|inactive|disabled|deleted|discontinued|hidden"
_TITLE = re.compile("title|name")
_ITEM_NAME = re.compile("(?i)item|product|sku|asin|variant|isbn")


def matched_columns(
    file: DataFile, data: Interactions, named: Mapping[str, str], warnings: list[str]
) -> dict[str, str]:
    """Choose the `item` and `item_key` whose ids match best, unless the user has `named` them."""
    own, ignored = data.understood.columns["item"], data.understood.ignored
    items = {own: pd.Index(data.index.items.to_pandas())}
    for name, cells in ignored.items() if "item" not in named else ():
        if _ITEM_NAME.search(name) or matches("item", [name], {}):
            items[name] = pd.Index(sorted(set(cells) - {""}), "str")
    with open_items(file) as (table, names):
        usual, lack = None, None
        try:
            usual = names[id_column("item", names, file.layout["columns"])]
        except UserError as error:
            if "item_key" in named:
                raise
            lack = error
        places = [at for at, name in enumerate(names) if name and names.count(name) == 1]
        read = table.read([at for at in places if "item_key" not in named or names[at] == usual])
        keys = {names[at]: pd.Index(read[at].texts.to_pandas()).drop("", "ignore") for at in read}
        if not (match := best_match(items, keys, usual)):
            raise UserError(lack)
    item, key, missing = match
    if (item, key) != (own, usual or key):
        warnings.append(
            f"The files are matched by {shlex.join(['--item', item, '--item-key', key])}, which "
            f"finds {1 - missing:.0%} of the items. Their names suggest "
            f"{shlex.join(['--item', own, '--item-key', usual or key])}, which finds far fewer."
        )
    return {"item": item, "item_key": key}


def spelling(file: DataFile, ids: pd.Index, warnings: list[str]) -> dict[str, Any]:
    """Return the setting under which the items file spells its ids as the interactions do."""
    listed_ids = read_item_file(file, []).table.index
    if "respell" in file.layout or not (rule := best_respelling(ids, listed_ids)):
        return {}
    matched = ids.isin(respelled(listed_ids.to_series(), rule)).sum()
    warnings.append(
        f"{both_spellings(ids, listed_ids, rule)} The config takes them for one item, by "
        f"`respell`. Then {matched:,} of {len(ids):,} items match, and not "
        f"{ids.isin(listed_ids).sum():,}."
    )
    return {"item_file": {"respell": rule}}


def chosen_features(file: DataFile, read: ItemFile, added: Mapping[str, str]) -> dict[str, str]:
    """Take the columns that are known to describe an item, and the `added` ones."""
    # Variants that share an id may differ in their size, but a title that differs needs an answer.
    table = read.table.drop(columns=[one for one in read.varying if not _TITLE.search(one)])
    kinds = {"vector": "vector"} if ".npy" in file.path.suffixes else suggest(table)
    for name, kind in added.items():
        if plain_name(name) not in read.table:
            raise UserError(f"--add-features has an {unknown('column', name, list(read.table))}")
        kinds[plain_name(name)] = kind
    return kinds


def describe_items(file: DataFile, read: ItemFile, ids: pd.Index) -> Iterator[str]:
    """Say how the items file was matched and completed."""
    key, found = file.layout["columns"]["item_key"], ids.isin(read.table.index).sum()
    yield (
        f"{file.path} lists {len(read.table):,} items. Its column {shown(key)} "
        f"({shlex.join(['--item-key', key])}) matches {found:,} of your {len(ids):,}."
    )
    if read.lines_without_item:
        yield f"  Lines without an id or with totals are left out: {read.lines_without_item:,}."
    if read.left_out:
        yield f"  `where` and `drop` leave out {len(read.left_out):,} items."
    if file.layout.get("fill_down"):
        yield f"  An empty cell of {listed(file.layout['fill_down'])} repeats the one above."
    for name, cells in read.table.items():
        if "status" in name and (hidden := sorted(set(cells[cells.str.fullmatch(_HIDDEN)]))):
            advice = setting("item_file", {"drop": {name: hidden}})
            yield f"  To keep the items that are {listed(hidden)} out of a release, set {advice}."
    if file.layout.get("parent"):
        yield f"  A variant's empty cells are those of its {shown(file.layout['parent'])}."


def describe_features(public: PublicItems, read: ItemFile, sizes: pd.Series) -> Iterator[str]:
    """Name the features and the other columns, and show what the features make alike."""
    kinds = public.encoding.kinds
    yield f"Features: {', '.join(f'{shown(name)} ({kinds[name]})' for name in kinds) or 'none'}."
    yield from _neighbours(public, sizes)
    others = [name for name in read.table if name not in map(plain_name, kinds)]
    possible = {name: kind_of(read.table[name]) for name in others if name not in read.varying}
    if addable := {name: kind for name, kind in possible.items() if kind}:
        [flag] = spelled([f"{name}={kind}" for name, kind in addable.items()][:MAX_LISTED])
        yield f"  Not used: {listed(addable)}. Add those that are public, out of:"
        yield f"    {shlex.join(['--add-features', flag])}"
    if close := followers(read.table, addable, sizes):
        yield f"  These follow the items' numbers of rows, so are hardly public: {listed(close)}."
    useless = [name for name in possible if name not in addable]
    for name in filter(describes_an_item, useless):
        cells = read.table[name][read.table[name] != ""]
        if 0 < len(stray := cells[np.isnan(numbers_in(cells)[0])]) < len(cells) / 10:
            yield f"  {shown(name)} has texts such as {shown(stray.iloc[0])} among its numbers."
    if useless:
        yield f"  Not used, since they would not tell which items are alike: {listed(useless)}."
    if varying := [name for name in others if name in read.varying]:
        advice = f" To use each item's first line, set {setting('item_file', {'keep': 'first'})}."
        yield (
            f"  Not used, since an item's lines differ in them: {listed(varying)}."
            f"{advice * any(map(describes_an_item, varying))}"
        )
    yield (
        "  Only public columns may be used, since they get no noise. Remove any that comes from "
        "your users, such as their tags, average ratings or sales ranks."
    )


def _neighbours(public: PublicItems, sizes: pd.Series) -> Iterator[str]:
    table, features, kinds = public.table, public.features, public.encoding.kinds
    if not features.nnz:
        return
    best = min(kinds, key=lambda name: (not _TITLE.search(name), kinds[name] != "text"))

    def label(at: int) -> str:
        title = terms.visible(table[best].iloc[at]) if kinds[best] != "vector" else ""
        return shown(table.index[at]) + (f" {shown(title)}" if title else "")

    yield "  The most frequent items, and those that the features make most like them:"
    frequent = sizes.reindex(table.index, fill_value=0).to_numpy()
    for at in np.argsort(-frequent, kind="stable")[:SHOWN_ITEMS]:
        cosines = features @ features[[at]].toarray()[0]
        cosines[at] = 0
        nearest = np.argsort(-cosines, kind="stable")[:SHOWN_NEIGHBOURS]
        yield f"    {label(at)}"
        found = [f"      {cosines[one]:.2f}  {label(one)}" for one in nearest if cosines[one] > 0]
        yield from found or ["      none is like it"]
