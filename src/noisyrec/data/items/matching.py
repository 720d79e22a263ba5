"""Matching the ids of the interactions with those of the items file."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from noisyrec.data.reading.columns import listed, shown
from noisyrec.data.reading.layout import setting

# Another pair of columns is taken only where the usual one misses this share of the items, and it
# misses far fewer: a column of row numbers matches small ids by chance.
MANY_MISSING, FAR_FEWER = 0.1, 1 / 4


class Match(NamedTuple):
    """Says that the interactions' column `item` holds the ids of the items file's column `key`."""

    item: str
    key: str
    # The share of the interactions' ids that the items file lacks.
    missing: float
    # How many of the items file's ids the interactions lack.
    unused: int


def respelled(ids: pd.Series, rule: str | None) -> pd.Series:
    """Spell each id of the items file by itself as `item_file.respell` says."""
    if rule in ("lower", "upper"):
        return getattr(ids.str, rule)()
    if rule is None:
        return ids
    if rule == "unquoted":  # Shops write '007 or ="007", so that a spreadsheet keeps the zeros.
        return ids.str.replace(r"""^(?:'(.*?)'?|="(.*)")$""", r"\1\2", regex=True)
    whole = ids.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    if rule.startswith("pad-"):
        return whole.where(~whole.str.fullmatch(r"\d+X?"), whole.str.zfill(int(rule[4:])))
    whole = whole.str.replace(r"^0+(\d+)$", r"\1", regex=True)
    return whole.str.replace(r"^(\d+)$", r"\1.0", regex=True) if rule == "float" else whole


def best_respelling(row_ids: pd.Index, listed_ids: pd.Index) -> str | None:
    """Find the rule under which more listed ids match, and no two of them become one."""
    lacking, ids = row_ids.difference(listed_ids), listed_ids.to_series()
    padded = lacking[lacking.str.match(r"0\d")].str.len().value_counts().index[:1]
    best, most = None, len(row_ids) - len(lacking)
    rules = [*(f"pad-{size}" for size in padded), "whole", "float", "lower", "upper", "unquoted"]
    for rule in rules if len(lacking) else ():
        found = respelled(ids, rule)
        if (matched := row_ids.isin(found).sum()) > most and found.is_unique:
            best, most = rule, matched
    return best


def both_spellings(row_ids: pd.Index, listed_ids: pd.Index, rule: str) -> str:
    """Show one id as each of the two files spells it."""
    found = respelled(listed_ids.to_series(), rule)
    own, theirs = next(iter(found[found.isin(row_ids) & (found != found.index)].items()))
    return f"The items file has {shown(own)} where the interactions have {shown(theirs)}."


def mismatch(row_ids: pd.Index, listed_ids: pd.Index) -> str:
    """Show ids that only one of the two files has, and say how to make them match."""
    if rule := best_respelling(row_ids, listed_ids):
        advice = setting("item_file", {"respell": rule})
        return f"{both_spellings(row_ids, listed_ids, rule)} Match them with {advice}."
    others = listed_ids.difference(row_ids)
    return (
        f"The interactions have {listed(row_ids.difference(listed_ids)[:3])}, and the items file "
        f"has {listed((others if len(others) else listed_ids)[:3])}. If those are other kinds of "
        "id, name the right columns as `columns: {item: NAME, item_key: NAME}`."
    )


def best_match(
    items: Mapping[str, pd.Index], keys: Mapping[str, pd.Index], usual_key: str | None
) -> Match | None:
    """Choose a column of each file, from their distinct ids. The usual `items` come first."""

    def matched(item: str, key: str) -> Match:
        rule = (
            best_respelling(items[item], keys[key])
            if _could_match(items[item], keys[key])
            else None
        )
        found = items[item].isin(respelled(keys[key].to_series(), rule))
        return Match(item, key, 1 - found.mean(), len(keys[key]) - found.sum())

    usual = matched(next(iter(items)), usual_key) if usual_key else None
    if usual and usual.missing < MANY_MISSING:
        return usual
    pairs = (matched(item, key) for item in items for key in keys if len(items[item]))
    best = min(pairs, key=lambda one: (one.missing, one.key != usual_key, one.unused), default=None)
    limit = FAR_FEWER * usual.missing if usual and usual.missing < 1 else 0.5
    return best if best and best.missing <= limit else usual


def _could_match(row_ids: pd.Index, texts: pd.Index) -> bool:
    """Rule out columns of prose, which would take long to respell."""
    return (
        bool(len(texts))
        and pd.Series(texts[:100].str.len()).median() <= 3 + row_ids.str.len().max()
    )
