"""Matching the ids of the interactions with those of the items file."""

from collections.abc import Mapping

import pandas as pd

from noisyrec.data.reading.columns import listed, shown
from noisyrec.data.reading.layout import setting

# Another pair of columns is taken only where the usual one misses this share of the items, and it
# misses far fewer: a column of row numbers matches small ids by chance.
MANY_MISSING, FAR_FEWER = 0.1, 1 / 4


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
) -> tuple[str, str, float] | None:
    """Choose a column of each file by their distinct ids, and give the share of `items` it misses.

    The first of `items`, and `usual_key` among `keys`, are the columns that the names suggest.
    """

    def misfit(item: str, key: str) -> tuple[float, bool, int]:
        own, theirs = items[item], keys[key]
        # A column of prose would take long to respell.
        is_short = pd.Series(theirs[:100].str.len()).median() <= 3 + own.str.len().max()
        rule = best_respelling(own, theirs) if is_short else None
        found = own.isin(respelled(theirs.to_series(), rule))
        return 1 - found.mean(), key != usual_key, len(theirs) - found.sum()

    first = next(iter(items))
    missing = misfit(first, usual_key)[0] if usual_key else 1
    if missing >= MANY_MISSING:
        misfits = {
            (item, key): misfit(item, key) for item in items if len(items[item]) for key in keys
        }
        best = min(misfits, key=misfits.__getitem__, default=None)
        if best and misfits[best][0] <= (FAR_FEWER * missing if missing < 1 else 0.5):
            return *best, misfits[best][0]
    return (first, usual_key, missing) if usual_key else None
