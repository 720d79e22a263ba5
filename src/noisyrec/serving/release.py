"""Serving a release: from a user's history to their list."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from .errors import UserError
from .folder import read_release
from .histories import Histories
from .inputs import LONG_LIST, UNKNOWN, as_list, as_seconds, is_collection
from .lists import best_items, histories_of, top
from .ranker import BLOCK_CELLS


def load_release(folder: str | os.PathLike[str]) -> "Release":
    """Open a released model, and check that its files are whole and belong together.

    Args:
        folder: What `noisyrec release --to` wrote, in this version or an earlier one.

    Returns:
        The model, whose `recommend` serves histories.

    Example:
        >>> noisyrec.load_release("Hybrid").card["model"]
        'Hybrid'
    """
    return Release(Path(folder).expanduser())


class Release:
    """A released model. Nothing that it hands out can change it, and threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._stored = folder, read_release(folder)
        self._numbers = self._stored.numbers
        self._last_filters: dict[str, tuple[list[Any], np.ndarray]] = {}

    @property
    def items(self) -> list[str]:
        """A new list of the ids that it can list."""
        ids, listed = self._stored.ids, self._stored.listed
        return ids.copy() if listed.all() else [ids[at] for at in np.flatnonzero(listed).tolist()]

    @property
    def card(self) -> dict[str, Any]:
        """A new copy of its privacy card, as card.json has it."""
        if not self._stored.card:
            raise UserError(f"{self.folder} lacks card.json. Copy the whole release again.")
        return deepcopy(self._stored.card)

    def recommend(
        self,
        items: Any,
        k: int = 10,
        times: Any = None,
        only: Any = None,
        exclude: Any = None,
        scores: bool = False,
        now: Any = None,
    ) -> list[Any]:
        """Return the best items for a history.

        Args:
            items: The ids of the items that a user has had, oldest first, or a list of such
                histories. Ids that the release does not know are ignored; `unknown` names them.
            k: The most items in a list.
            times: When the user had each item, in the shape of `items`: datetimes, texts in
                ISO 8601, or Unix seconds. A model that reads time does better with them.
            only: The ids that may be listed, or a boolean array with a cell for each of `items`.
            exclude: The ids that may not be listed, or such an array.
            scores: Whether to give pairs of an id and its score.
            now: The time that ages are counted from. It is by default the release's own date, or
                the history's last time if that is later.

        Returns:
            A list from the best item down, or such a list for each history. It holds none of the
            user's own items, unless the model was released with `repeats`.

        Example:
            >>> release = noisyrec.load_release("Hybrid")
            >>> release.recommend(["sku-01"], only=["sku-03", "sku-05"], exclude=["sku-05"])
            ['sku-03']
        """
        _require_length(k)
        given = as_list(items, "a history")
        nested = [is_collection(one) for one in given]
        if any(nested) and not all(nested):
            raise UserError("give either ids, or lists of ids, and not both.")
        if any(nested):
            histories = self._histories(given, times, now)
        else:
            history = items if isinstance(items, set | frozenset) else given
            histories = self._histories([history], None if times is None else [times], now)
        allowed = self._allowed(only, exclude)
        lists = [self._named(*found, scores) for found in self._lists(histories, k, allowed)]
        return lists if any(nested) else lists[0]

    def similar(
        self, item: Any, k: int = 10, only: Any = None, exclude: Any = None, scores: bool = False
    ) -> list[Any]:
        """Return the items that are most like one item.

        Args:
            item: An id that the release knows.
            k, only, exclude, scores: As for `recommend`.

        Returns:
            A list from the most alike down. It is empty if the model knows nothing of the item.

        Example:
            >>> len(noisyrec.load_release("Hybrid").similar("sku-01", k=3))
            3
        """
        _require_length(k)
        [number] = self._numbers.of([item])
        if number == UNKNOWN:
            raise UserError(
                f"the release has no item {item!r}. `noisyrec add-items` takes in new ones."
            )
        values = self._stored.ranker.similarities(int(number))
        values = np.where(self._allowed(only, exclude) & (values > 0), values, -np.inf)
        values[number] = -np.inf
        best = top(values, k)
        return self._named(best, values[best], scores)

    def unknown(self, items: Any) -> list[Any]:
        """Return the ids that `recommend` would ignore, because the release does not know them.

        Args:
            items: A list of ids.

        Returns:
            Those ids as they were given, in their order.

        Example:
            >>> noisyrec.load_release("Hybrid").unknown(["sku-01", "sku-99"])
            ['sku-99']
        """
        given = as_list(items, "`items`")
        return [given[at] for at in np.flatnonzero(self._numbers.of(given) == UNKNOWN)]

    def _histories(self, batch: list[Any], given_times: Any, now: Any) -> Histories:
        all_times = None if given_times is None else as_list(given_times, "`times`")
        if all_times is not None and len(all_times) != len(batch):
            raise UserError(f"`times` should have a list for each of the {len(batch)} histories.")
        in_days = all_times is not None and self._stored.as_of is not None
        items, times = [], []
        for user, history in enumerate(batch):
            ids = as_list(history, "a history")
            items.append(self._known(ids))
            if all_times is None:
                # A set has no order, so none of its items is older than another.
                times.append(np.arange(len(ids)) * (not isinstance(history, set | frozenset)))
                continue
            own = as_list(all_times[user], "`times`")
            if len(own) != len(ids) or isinstance(history, set | frozenset):
                raise UserError(f"`times` should have a time for each of a list's {len(ids)} ids.")
            times.append(np.array([as_seconds(time, in_days) for time in own]))
        users = np.repeat(np.arange(len(batch)), [len(one) for one in items])
        events = users, np.concatenate(items), np.concatenate(times)
        now = None if now is None else as_seconds(now, in_days=True)
        if now is not None and not (in_days and (events[2] <= now).all()):
            raise UserError(
                "`now` needs `times` that are not later than it, and a model that knows dates."
            )
        return histories_of(self._stored, *events, len(batch), in_days, now)

    def _known(self, ids: list[Any]) -> np.ndarray:
        numbers = self._numbers.of(ids)
        if len(ids) > 2 and len(ids) == self._stored.listed.sum() and set(ids) <= {0, 1}:
            raise UserError("a history should be a list of ids, not a 0 or 1 for each item.")
        if len(ids) and numbers.max() == UNKNOWN:
            warnings.warn(
                f"the release knows none of a history's ids. Its own are like "
                f"{self._stored.ids[0]!r}, and `unknown(ids)` names those that it lacks.",
                stacklevel=4,
            )
        return numbers

    def _allowed(self, only: Any, exclude: Any) -> np.ndarray:
        allowed = self._stored.listed
        if only is not None:
            allowed = allowed & self._marked(only, "`only`")
        if exclude is not None:
            allowed = allowed & ~self._marked(exclude, "`exclude`")
        return allowed

    def _marked(self, given: Any, name: str) -> np.ndarray:
        if isinstance(given, np.ndarray) and given.dtype == bool:
            listed = self._stored.listed
            if given.shape != (np.count_nonzero(listed),):
                raise UserError(f"{name} should have a cell for each of the release's `items`.")
            marked = listed.copy()
            marked[listed] = given
            return marked
        ids = as_list(given, name)
        # A service gives the same long filter again and again, and comparing it is much quicker.
        with suppress(TypeError):  # pandas's NA is neither equal to an id nor unequal.
            if (last := self._last_filters.get(name)) and last[0] == ids:
                return last[1]
        marked = self._numbers.marked(ids)
        if len(ids) > LONG_LIST:
            self._last_filters[name] = ids.copy(), marked
        return marked

    def _lists(
        self, histories: Histories, k: int, allowed: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        n_users, n_items = histories.rows.shape
        size = max(1, BLOCK_CELLS // n_items)
        for start in range(0, n_users, size):
            block = histories if n_users <= size else histories[start : start + size]
            yield from best_items(self._stored, block, k, allowed)

    def _named(self, items: np.ndarray, values: np.ndarray, with_scores: bool) -> list[Any]:
        ids = [self._stored.ids[item] for item in items.tolist()]
        return list(zip(ids, values.tolist(), strict=True)) if with_scores else ids


def _require_length(k: Any) -> None:
    if not isinstance(k, int | np.integer) or k < 1:
        raise UserError(f"k should be a whole number from 1 up, not {k!r}.")
