"""From users' attributes to the groups that results are broken down by."""

import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from unicodedata import normalize

import numpy as np
import pandas as pd

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.numbers import advice, guessed_numbers
from noisyrec.errors import UserError

log = logging.getLogger(__name__)

NA = "NA"
# Ekstrand and Pera 2017, after MovieLens 1M.
AGE_BINS = (1, 18, 25, 35, 45, 50, 56)
# Above it, an age is a typing error or a stand-in such as 999.
MAX_AGE = 120
# An attribute with more values, such as a name or a date, is used only on request.
MAX_UNASKED_GROUPS, MAX_GROUPS = 25, 300
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "\\n"}
_NO_NUMBER = {"-", "?", "none", "unknown"}
_GENDERS = {"f": "F", "female": "F", "m": "M", "male": "M"}


def groups_of(
    attributes: pd.DataFrame,
    bins: Mapping[str, Sequence[float]],
    decimal: str | None,
    asked_for: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """Return each usable attribute's groups, in order and with `NA` last, and any warnings."""
    groups, warnings = {}, list[str]()
    for name, cells in attributes.items():
        texts = cells.where(~cells.str.casefold().isin(_MISSING))
        labels, order = _labelled(name, texts, bins.get(name), decimal, warnings)
        if len(order) <= (MAX_GROUPS if asked_for or name in bins else MAX_UNASKED_GROUPS):
            groups[name] = pd.Categorical(labels.fillna(NA), [*order, NA])
            warnings += _spelled_twice(name, order)
        elif asked_for:
            raise UserError(
                f"{name!r} has {len(order):,} values, over the limit of {MAX_GROUPS} groups. "
                "Give it `bins`, or take it out of `groups`."
            )
        else:
            log.warning(f"{name!r} has {len(order):,} values, so it makes no groups. See `bins`.")
    return pd.DataFrame(groups, attributes.index), warnings


def _labelled(
    name: str,
    texts: pd.Series,
    edges: Sequence[float] | None,
    decimal: str | None,
    warnings: list[str],
) -> tuple[pd.Series, list[str]]:
    """Return each user's group in one attribute, and all its groups in their order."""
    if name in ("gender", "sex") and not edges:
        texts = texts.str.casefold().map(_GENDERS).fillna(texts)
    distinct = texts.dropna().unique().tolist()
    parsed = guessed_numbers(distinct, decimal, large=name != "age")
    numbers = texts.map(dict(zip(distinct, parsed, strict=True))).astype(float)
    unread = texts.notna() & numbers.isna() & ~texts.str.casefold().isin(_NO_NUMBER)
    # Ages may come as ranges already.
    if not edges and (name != "age" or unread.sum() >= numbers.notna().sum()):
        by_number = sorted(zip(np.nan_to_num(parsed, nan=np.inf), distinct, strict=True))
        return texts, [text for _, text in by_number]
    if unread.any():
        user, text = next(iter(texts[unread].items()))
        raise UserError(f"user {user!r} has the {name} {text!r}. {advice(text)}")
    edges = edges or AGE_BINS
    if name == "age":
        # Bins beyond any lifetime say that the unit is not years.
        impossible = (numbers <= 0) | ((numbers > MAX_AGE) & (edges[-1] <= MAX_AGE))
        if impossible.any():
            warnings.append(
                f"{impossible.sum():,} of {len(numbers):,} users have an age that cannot be true "
                f"({listed(texts[impossible].unique()[:5])}), and are in the group {NA}."
            )
        numbers = numbers.mask(impossible)
    labels = _bin_labels(edges)
    binned = pd.cut(numbers, [-np.inf, *edges, np.inf], right=False, labels=labels)
    return binned.astype("str"), labels


def _spelled_twice(name: str, values: Sequence[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for value in values:
        spellings.setdefault(normalize("NFKC", value).casefold().rstrip("."), []).append(value)
    return [
        f"{name!r} has the values {listed(alike)}, which make separate groups. "
        "If they mean the same, spell them alike."
        for alike in spellings.values()
        if len(alike) > 1
    ][:1]


def _bin_labels(edges: Sequence[float]) -> list[str]:
    whole = all(float(edge).is_integer() and edge >= 0 for edge in edges)
    inner = [
        f"{low:.12g}-{high - 1:.12g}" if whole else f"{low:.12g} to <{high:.12g}"
        for low, high in pairwise(edges)
    ]
    return [f"<{edges[0]:.12g}", *inner, f"{edges[-1]:.12g}+"]
