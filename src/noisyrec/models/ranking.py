"""Turning a model's scores into each user's list, and into the rank of each held-out item."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, order_within, pairs, positions
from noisyrec.models.scores import Scorer, checked_scores
from noisyrec.parallel import Workers, spans
from noisyrec.serving.ranker import BLOCK_CELLS

# f(user, number of held-out items): for each of those, the items that it competes with alone.
Decoys = Callable[[int, int], np.ndarray]
GROUPS_PER_PLACE = 8
# A pass over a user's scores for each held-out item beats a sort, for few items and many scores.
MOST_PASSES, COLUMNS_PER_PASS = 12, 1000


@runtime_checkable
class HeadScorer(Protocol):
    """A scorer whose lists differ only in the first `head_size` items of `item_order`.

    All other items follow in that order, so most of them need no score.
    """

    @property
    def item_order(self) -> np.ndarray: ...

    @property
    def head_size(self) -> int: ...

    def first_scores(self, users: np.ndarray, count: int) -> np.ndarray:
        """Return the scores of the first `count` items of `item_order`."""


@dataclass(frozen=True)
class Ranking:
    # The lists, ordered by user and then by rank.
    users: np.ndarray
    items: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray
    # In the order of `pairs(held_out[users])`; inf for an item that was not scored.
    held_out_ranks: np.ndarray
    # The same among each item's decoys, or among all candidates if there are none.
    ranks_1r: np.ndarray


def tie_order(users: np.ndarray | int, items: np.ndarray, n_items: int) -> np.ndarray:
    """Return the order among equal scores: by number, from a starting point of the user's own.

    With one order for all, a model that scores everything alike would be lucky or unlucky as a
    whole. Multiples of the golden ratio spread the users' points evenly.
    """
    first = (np.asarray(users, np.int64) * 0x9E3779B9 % 2**32 * n_items) >> 32
    return (items - first) % n_items


def rank(
    scorer: Scorer,
    users: np.ndarray,
    masked: csr_array,
    held_out: csr_array,
    depth: int,
    threads: int = 1,
    decoys: Decoys | None = None,
) -> Ranking:
    """Rank all items but the `masked`, for each of the ascending `users`. Ranks count from 1.

    A user with fewer than `depth` candidates gets a shorter list. `held_out` may have more items
    than `masked` and the scorer: those have the rank inf.
    """
    n_items = masked.shape[1]
    if held_out.shape[1] > n_items:
        found = rank(scorer, users, masked, held_out[:, :n_items], depth, threads, decoys)
        ranks = np.full((2, held_out[users].nnz), np.inf)
        ranks[:, held_out[users].indices < n_items] = found.held_out_ranks, found.ranks_1r
        return replace(found, held_out_ranks=ranks[0], ranks_1r=ranks[1])
    if not len(users):
        kinds = (np.int64, np.int64, np.int32, np.float32, float, float)
        return Ranking(*(np.empty(0, kind) for kind in kinds))

    columns = _Columns(scorer, masked, users, depth, every_item=bool(decoys))

    def rank_block(block: slice) -> tuple[np.ndarray, ...]:
        who = users[block]
        scores, targets, hidden = columns.scores(who), held_out[who], masked[who]
        alone = []
        if decoys:
            own_items = np.split(targets.indices, targets.indptr[1:-1])
            alone = [
                _ranks_among(user, items, row, decoys(user, len(items)))
                for user, items, row in zip(who, own_items, scores, strict=True)
            ]
        columns.mask(scores, hidden)
        rows, places = np.divmod(np.flatnonzero(scores >= _floors(scores, depth)), scores.shape[1])
        items, values = columns.items[places], scores[rows, places]
        order = _best_first(rows, values, who[rows], items, n_items)
        ranks = positions(rows).astype(np.int32) + 1
        listed = order[ranks <= depth]
        overall = columns.ranks_of(who, targets, hidden, scores)
        ranks_1r = np.concatenate(alone) if decoys else overall
        lists = who[rows[listed]], items[listed], ranks[ranks <= depth], values[listed]
        return *lists, overall, ranks_1r

    workers = Workers(threads if getattr(scorer, "thread_safe", False) else 1)
    size = max(1, getattr(scorer, "block_cells", BLOCK_CELLS) // len(columns.items))
    blocks = workers.map(rank_block, spans(len(users), size))
    return Ranking(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclass(frozen=True)
class FirstItems:
    """A scorer of only the first `count` items of a `HeadScorer`'s order."""

    scorer: HeadScorer
    count: int

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.scorer.first_scores(users, self.count)


class _Columns:
    """The items that are scored: all, or only as many of a `HeadScorer`'s as a list can reach."""

    def __init__(
        self, scorer: Scorer, masked: csr_array, users: np.ndarray, depth: int, every_item: bool
    ) -> None:
        self._scorer = scorer
        self.items = np.arange(masked.shape[1])
        # Each item's column, or beyond the last column its place in the order that all share.
        self._places = self.items
        if isinstance(scorer, HeadScorer) and not every_item:
            order = scorer.item_order
            self.items = order[: scorer.head_size + depth + lengths(masked)[users].max()]
            self._places = np.argsort(order)
            self._scorer = FirstItems(scorer, len(self.items))

    def scores(self, users: np.ndarray) -> np.ndarray:
        return checked_scores(self._scorer, users, len(self.items))

    def mask(self, scores: np.ndarray, masked: csr_array) -> None:
        rows, items = pairs(masked)
        scored = self._places[items] < len(self.items)
        scores[rows[scored], self._places[items[scored]]] = -np.inf

    def ranks_of(
        self,
        users: np.ndarray,
        held_out: csr_array,
        masked: csr_array,
        scores: np.ndarray,
    ) -> np.ndarray:
        """Return the rank of each of `pairs(held_out)`. Each argument has a row for each user."""
        (rows, items), n_columns = pairs(held_out), scores.shape[1]
        if not len(rows):
            return np.empty(0)
        places, n_items = self._places[items], len(self._places)
        scored = places < n_columns
        own = scores[rows, np.where(scored, places, 0)]
        counted = scored & (own > -np.inf)
        above, equal = np.zeros((2, len(own)))
        above[counted], equal[counted] = _above_and_equal(scores, rows[counted], own[counted])
        ranks = above + 1
        for at in np.flatnonzero(equal > 1):
            user = users[rows[at]]
            tied = tie_order(user, self.items[scores[rows[at]] == own[at]], n_items)
            ranks[at] += np.count_nonzero(tied < tie_order(user, items[at], n_items))
        ranks = np.where(own > -np.inf, ranks, np.inf)
        if scored.all():
            return ranks
        # Beyond the columns, an item follows all earlier ones that its user's mask leaves.
        owners, hidden = pairs(masked)
        hidden_cells = np.sort(owners * n_items + self._places[hidden])
        passed = hidden_cells.searchsorted(rows * n_items + places) - masked.indptr[rows]
        by_order = np.where(masked[rows, items], np.inf, places + 1.0 - passed)
        return np.where(scored, ranks, by_order)


def _floors(scores: np.ndarray, depth: int) -> np.ndarray:
    """Return, for each row, a finite score that its best `depth` reach, and few others do.

    The best of each group of columns is far quicker to find than the best overall.
    """
    n_groups = GROUPS_PER_PLACE * depth
    if size := scores.shape[1] // n_groups:
        scores = scores[:, : size * n_groups].reshape(len(scores), size, n_groups).max(axis=1)
    last = -min(depth, scores.shape[1])
    return np.maximum(np.partition(scores, last)[:, [last]], np.finfo(scores.dtype).min)


def _above_and_equal(scores: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count the scores above each value, and those equal to it, in its row. The rows ascend."""
    found = np.empty((2, len(rows)))
    for row, (start, stop) in enumerate(pairwise(rows.searchsorted(np.arange(len(scores) + 1)))):
        own = scores[row]
        if stop - start > 1 + len(own) // COLUMNS_PER_PASS or stop - start > MOST_PASSES:
            ascending = np.sort(own)
            low, high = (ascending.searchsorted(values[start:stop], s) for s in ("left", "right"))
            found[:, start:stop] = len(own) - high, high - low
        else:
            for at in range(start, stop):
                found[:, at] = (
                    np.count_nonzero(own > values[at]),
                    np.count_nonzero(own == values[at]),
                )
    return found


def _best_first(
    rows: np.ndarray, values: np.ndarray, users: np.ndarray, items: np.ndarray, n_items: int
) -> np.ndarray:
    """Return the order that sorts each of the ascending `rows` by falling value, then by tie."""
    order = order_within(rows, -values)
    descending, repeats = values[order], np.zeros(len(order) + 1, bool)
    repeats[1:-1] = descending[1:] == descending[:-1]
    places = np.flatnonzero(repeats[1:] | repeats[:-1])
    tied = order[places]
    by_tie = tie_order(users[tied], items[tied], n_items)
    order[places] = tied[np.lexsort((by_tie, -values[tied], rows[tied]))]
    return order


def _ranks_among(
    user: int, items: np.ndarray, scores: np.ndarray, rivals: np.ndarray
) -> np.ndarray:
    """Return the rank of each of a user's `items` among itself and its own row of `rivals`."""
    own, theirs = scores[items, None], scores[rivals]
    earlier = tie_order(user, rivals, len(scores)) < tie_order(user, items[:, None], len(scores))
    ahead = (theirs > own) | ((theirs == own) & earlier)
    return np.where(own[:, 0] > -np.inf, ahead.sum(axis=1) + 1.0, np.inf)
