"""Understanding the ids, histories and times that a caller gives, or refusing them."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
from scipy.sparse import issparse

from .errors import UserError

UNKNOWN = -1
_TEXTS = (str, bytes, bytearray)
_WITH_POINT_ZERO = re.compile(r"(-?\d+)\.0+")
# In Unix seconds this is the year 5138, so a larger number is in another unit.
_LATEST = 1e11
# A list of more ids than this is worth a quicker look-up.
LONG_LIST = 100


class ItemNumbers:
    """Finds an item's row from its id, in whichever type the id comes."""

    def __init__(self, ids: list[str]) -> None:
        self._exact = dict(zip(ids, range(len(ids)), strict=True))
        hashes = np.fromiter(map(hash, ids), np.int64)
        self._by_hash = np.argsort(hashes)
        self._hashes = hashes[self._by_hash]

    def of(self, items: Iterable[Any]) -> np.ndarray:
        """Return each id's number, or `UNKNOWN`."""
        exact = self._exact
        return np.array(
            [exact[one] if type(one) is str and one in exact else self._find(one) for one in items],
            np.int64,
        )

    def marked(self, items: list[Any]) -> np.ndarray:
        """Return, for each of the release's items, whether `items` names it.

        A large dict waits for the memory at every id, so a long list is matched by its sorted
        hashes. Among a million items, those mistake an id for another once in 10^13.
        """
        marked = np.zeros(len(self._exact), bool)
        if len(items) > LONG_LIST and (kinds := set(map(type, items))) <= {str, int}:
            hashes = np.fromiter(map(hash, map(str, items) if int in kinds else items), np.int64)
            wanted = np.sort(hashes)
            places = self._hashes[:-1].searchsorted(wanted)
            is_found = self._hashes[places] == wanted
            marked[self._by_hash[places[is_found]]] = True
            # The rest may be spelled in another way.
            items = [items[at] for at in np.flatnonzero(np.isin(hashes, wanted[~is_found]))]
        numbers = self.of(items)
        marked[numbers[numbers != UNKNOWN]] = True
        return marked

    def _find(self, item: Any) -> int:
        if (text := _as_text(item)) is None:
            return UNKNOWN
        if text in self._exact:
            return self._exact[text]
        whole = match[1] if (match := _WITH_POINT_ZERO.fullmatch(text)) else text
        if whole in self._exact or not whole.removeprefix("-").isdecimal():
            return self._exact.get(whole, UNKNOWN)
        return self._by_whole_number.get(whole, UNKNOWN)

    @cached_property
    def _by_whole_number(self) -> dict[str, int]:
        """An export often spells the id 101 as 101.0."""
        matches = filter(None, map(_WITH_POINT_ZERO.fullmatch, self._exact))
        return {match[1]: self._exact[match[0]] for match in matches}


def _as_text(item: Any) -> str | None:
    """Return an id as the files spell it, or None for an empty cell."""
    if getattr(item, "ndim", None) == 0 and not isinstance(item, np.generic):
        [item] = as_list(item[None], "an id")
    if isinstance(item, str | int | np.integer | UUID | Decimal) and not isinstance(item, bool):
        return str(item).strip()
    if isinstance(item, bytes | bytearray):
        try:
            return item.decode().strip()
        except UnicodeDecodeError:
            raise UserError(f"the id {bytes(item)!r} is not UTF-8. Give it as text.") from None
    if item is None or type(item).__name__ == "NAType":
        return None
    if not isinstance(item, float | np.floating):
        raise UserError(f"an id is a text or a number, not the {type(item).__name__} {item!r:.60}.")
    if not math.isfinite(item):
        return None
    if np.spacing(np.abs(item)) > 1:
        raise UserError(
            f"the id {item} is a {type(item).__name__}, which cannot hold all the digits of so "
            "large a number. Keep ids as integers or as text."
        )
    return str(int(item)) if float(item).is_integer() else str(item)


def is_collection(value: Any) -> bool:
    """Say whether `value` holds several values, and is not a single id or time."""
    is_scalar = isinstance(value, _TEXTS) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_scalar


def as_list(values: Any, name: str) -> list[Any]:
    """Return a list, tuple, set, array, Series or tensor as a list, and refuse any other shape."""
    if type(values) is list:
        return values
    kind = type(values).__name__
    if hasattr(type(values), "columns"):
        raise UserError(f"{name} should be a list, not a {kind}. Give one of its columns.")
    if not is_collection(values):
        held = "times" if "times" in name else "ids"
        raise UserError(f"{name} should be a list of {held}. Write [{values!r:.60}].")
    if isinstance(values, Mapping):
        raise UserError(f"{name} should be a list, not a {kind}. Give its keys or its values.")
    if issparse(values) or "sparse" in str(getattr(values, "layout", "")):
        raise UserError(f"{name} should be a list of ids, not a sparse matrix of rows and columns.")
    if hasattr(values, "to_pylist") and not str(getattr(values, "type", "")).endswith("float"):
        return values.to_pylist()
    if hasattr(values, "detach"):  # A tensor, which may lie on a GPU.
        if "bfloat" in str(values.dtype):
            raise UserError(f"{name} is of bfloat16, which cannot hold ids. Keep them as integers.")
        values = values.detach().cpu()
    if not hasattr(values, "__array__"):
        return list(values)
    array = np.asarray(values)
    # NumPy's own scalars keep a float's precision and a time's unit.
    return list(array) if array.dtype.kind in "fM" or array.ndim > 1 else array.tolist()


def as_seconds(time: Any, in_days: bool) -> float:
    """Return a time as Unix seconds. One without a time zone is taken to be in UTC."""
    given = time
    try:
        if isinstance(time, np.datetime64):
            time = (time - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if isinstance(time, str):
            time = datetime.fromisoformat(time.strip())
        if isinstance(time, date):
            time = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
            time = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        time = None
    if not isinstance(time, Real | Decimal) or isinstance(time, bool) or not math.isfinite(time):
        raise UserError(
            f"{given!r:.60} is no time. Give a datetime, a text such as '2027-01-31T12:00', or "
            "Unix seconds."
        )
    if in_days and abs(float(time)) > _LATEST:
        raise UserError(f"the time {given} is too large for Unix seconds. Is it in milliseconds?")
    return float(time)
