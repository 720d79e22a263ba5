"""Users' histories: the items that each one had and, where that is known, how long ago."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

MICROSECONDS_A_DAY = 86_400_000_000
# Every age is above 0, since SciPy drops stored zeros from a sparse matrix at will.
LEAST_AGE = 1 / MICROSECONDS_A_DAY


@dataclass(frozen=True)
class Histories:
    """The rows of some users, with the age of each event if the data has times or an order.

    An event is one occasion on which a user had an item, so a row that was repeated has several.
    An age is a number of days before a public "now" if `in_days`. Otherwise it only gives the
    order: 1 for a user's latest event, 2 for the one before, and so on.

    Args:
        rows: A users x items matrix of 0 and 1, with sorted columns.
        event_ages: The ages of each stored row's events in turn, the latest first. It is None
            without times or an order. `of_events` makes it.
        event_starts: Where each stored row's events start in `event_ages`, and where all end.
        in_days: Whether the ages are days, and not only an order.
        repeats: Whether having an item again counts, so that a list may hold the user's own.

    Example:
        >>> histories = Histories.of_events([0, 0, 0], [2, 1, 2], (1, 3), ages=[30, 20, 10])
        >>> histories.ages.toarray().tolist(), histories.counts.toarray().tolist()
        ([[0.0, 2.0, 1.0]], [[0.0, 1.0, 2.0]])
    """

    rows: csr_array
    event_ages: np.ndarray | None = None
    event_starts: np.ndarray | None = None
    in_days: bool = False
    repeats: bool = False

    @classmethod
    def of_events(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        shape: tuple[int, int],
        ages: np.ndarray | None = None,
        in_days: bool = False,
        repeats: bool = False,
    ) -> "Histories":
        """Gather events, given in any order. Those that are equal in all count as one.

        Unless they are `in_days`, only the order of each user's `ages` matters. Events with equal
        ages get the same one.
        """
        users, cells = np.asarray(users, np.int64), np.asarray(users, np.int64) * shape[1] + items
        if ages is None:
            cells = np.sort(cells)  # `np.unique` would hash them, which is far slower.
            return cls(_rows_of(cells[_changes(cells)], shape), repeats=repeats)
        order = np.argsort(cells, kind="stable")
        users, cells, ages = users[order], cells[order], np.asarray(ages)[order]
        # Only the repeated pairs need the slow sort by two keys.
        is_first = _changes(cells)
        repeated = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))
        ages[repeated] = ages[repeated][np.lexsort((ages[repeated], cells[repeated]))]
        distinct = _changes(cells) | _changes(ages)
        users, cells, ages = users[distinct], cells[distinct], ages[distinct]
        ages = np.maximum(ages, LEAST_AGE) if in_days else _places(users, ages)
        starts = np.flatnonzero(_changes(cells))
        rows = _rows_of(cells[starts], shape)
        return cls(rows, ages.astype(np.float64), np.append(starts, len(cells)), in_days, repeats)

    @classmethod
    def of_times(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        shape: tuple[int, int],
        times: np.ndarray,
        now: int,
        repeats: bool = False,
    ) -> "Histories":
        """Gather the events before `now`. It and the `times` are in microseconds since 1970."""
        past = times < now
        ages = (now - times[past]) / MICROSECONDS_A_DAY
        return cls.of_events(users[past], items[past], shape, ages, True, repeats)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @cached_property
    def ages(self) -> csr_array | None:
        """The age of each row's latest event, in the pattern of `rows`; None without times."""
        if self.event_ages is None or self.event_starts is None:
            return None
        return self._with_values(self.event_ages[self.event_starts[:-1]])

    @cached_property
    def counts(self) -> csr_array:
        """The number of each row's events, in the pattern of `rows`."""
        if self.event_starts is None:
            return self.rows
        return self._with_values(np.diff(self.event_starts).astype(np.float32))

    def events(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each event's user, item and age. Without times, each row is one, of age 1."""
        users = np.repeat(np.arange(self.shape[0]), np.diff(self.rows.indptr))
        if self.event_ages is None or self.event_starts is None:
            return users, self.rows.indices, np.ones(len(users))
        sizes = np.diff(self.event_starts)
        return users.repeat(sizes), self.rows.indices.repeat(sizes), self.event_ages

    def summed(self, weights: np.ndarray) -> csr_array:
        """Add up a weight for each of `events()` over each row, in the pattern of `rows`."""
        if self.event_starts is None or not len(weights):
            return self._with_values(weights)
        return self._with_values(np.add.reduceat(weights, self.event_starts[:-1]))

    def where(self, kept: np.ndarray, earlier: float | np.ndarray = 0.0) -> "Histories":
        """Keep those of `events()` that are marked, and count ages from `earlier` days before.

        `earlier` is one number, or one for each user. An order is counted anew from 1.
        """
        users, items, ages = (values[kept] for values in self.events())
        shifted = ages - np.broadcast_to(earlier, self.shape[0])[users]
        return self._of(users, items, self.shape, shifted)

    def over_items(self, places: np.ndarray, n_items: int) -> "Histories":
        """Give item j the number `places[j]`, and leave out those whose place is negative."""
        users, items, ages = self.events()
        kept = places[items] >= 0
        return self._of(users[kept], places[items[kept]], (self.shape[0], n_items), ages[kept])

    def __getitem__(self, users: Any) -> "Histories":
        """Return the histories of some users, given by their numbers, a slice or a mask."""
        users = np.arange(self.shape[0])[users]
        if self.event_ages is None or self.event_starts is None:
            return replace(self, rows=self.rows[users])
        stored = _spans(self.rows.indptr[users], self.rows.indptr[users + 1])
        starts, stops = self.event_starts[stored], self.event_starts[stored + 1]
        return replace(
            self,
            rows=self.rows[users],
            event_ages=self.event_ages[_spans(starts, stops)],
            event_starts=np.append(0, np.cumsum(stops - starts)),
        )

    def _of(
        self, users: np.ndarray, items: np.ndarray, shape: tuple[int, int], ages: np.ndarray
    ) -> "Histories":
        known = None if self.event_ages is None else ages
        return self.of_events(users, items, shape, known, self.in_days, self.repeats)

    def _with_values(self, values: np.ndarray) -> csr_array:
        return csr_array((values, self.rows.indices.copy(), self.rows.indptr.copy()), self.shape)


def _rows_of(cells: np.ndarray, shape: tuple[int, int]) -> csr_array:
    users, items = np.divmod(cells, max(shape[1], 1))
    starts = np.searchsorted(users, np.arange(shape[0] + 1)).astype(np.int32)
    return csr_array((np.ones(len(cells), np.float32), items.astype(np.int32), starts), shape)


def _changes(values: np.ndarray) -> np.ndarray:
    """Mark each value that differs from the one before it, and the first."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _places(users: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """Return, for each event, 1 plus the number of its user's events that are younger."""
    order, places = np.lexsort((ages, users)), np.empty(len(ages))
    new_user, at = _changes(users[order]), np.arange(len(ages))
    first_equal = np.maximum.accumulate(at * (new_user | _changes(ages[order])))
    places[order] = 1 + first_equal - np.maximum.accumulate(at * new_user)
    return places


def _spans(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the numbers from each start up to its stop, all in a row."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
