"""From scores to each user's list, and to the rank of each held-out item."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import pairs, positions
from noisyrec.models.scores import BLOCK_CELLS, Scorer, checked_scores
from noisyrec.parallel import Workers, spans

# f(user, number of held-out items): for each of those, the items that it competes with alone.
Decoys = Callable[[int, int], np.ndarray]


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
    """Among equal scores the lowest comes first: the index, entered at a point of the user's own.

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

    A user with fewer than `depth` candidates gets a shorter list.
    """
    n_items = masked.shape[1]
    if not len(users):
        kinds = (np.int64, np.int64, np.int32, np.float32, float, float)
        return Ranking(*(np.empty(0, kind) for kind in kinds))

    def rank_block(block: slice) -> tuple[np.ndarray, ...]:
        who = users[block]
        scores, targets = checked_scores(scorer, who, n_items), held_out[who]
        own_items = np.split(targets.indices, targets.indptr[1:-1])
        alone = [
            _ranks_among(user, items, row, decoys(user, len(items)))
            for user, items, row in zip(who, own_items, scores, strict=True)
            if decoys
        ]
        scores[pairs(masked[who])] = -np.inf
        last = -min(depth, n_items)
        # Only held-out items' ranks need the whole order.
        ascending = np.sort(scores) if targets.nnz else np.partition(scores, last)
        floor = np.maximum(ascending[:, [last]], np.finfo(scores.dtype).min)
        rows, items = np.divmod(np.flatnonzero(scores >= floor), n_items)
        order = np.lexsort((tie_order(who[rows], items, n_items), -scores[rows, items], rows))
        ranks = positions(rows).astype(np.int32) + 1
        listed = order[ranks <= depth]
        rows, items = rows[listed], items[listed]
        overall = np.concatenate([*map(_ranks_of, who, own_items, scores, ascending)])
        ranks_1r = np.concatenate(alone) if decoys else overall
        return who[rows], items, ranks[ranks <= depth], scores[rows, items], overall, ranks_1r

    workers = Workers(threads if getattr(scorer, "thread_safe", False) else 1)
    size = max(1, getattr(scorer, "block_cells", BLOCK_CELLS) // n_items)
    blocks = workers.map(rank_block, spans(len(users), size))
    return Ranking(*map(np.concatenate, zip(*blocks, strict=True)))


def _ranks_of(
    user: int, items: np.ndarray, scores: np.ndarray, ascending: np.ndarray
) -> np.ndarray:
    own = scores[items]
    not_above = ascending.searchsorted(own, side="right")
    ranks = len(scores) - not_above + 1.0
    for at in np.flatnonzero((not_above - ascending.searchsorted(own) > 1) & (own > -np.inf)):
        tied = tie_order(user, np.flatnonzero(scores == own[at]), len(scores))
        ranks[at] += np.count_nonzero(tied < tie_order(user, items[at], len(scores)))
    return np.where(own > -np.inf, ranks, np.inf)


def _ranks_among(
    user: int, items: np.ndarray, scores: np.ndarray, rivals: np.ndarray
) -> np.ndarray:
    own, theirs = scores[items, None], scores[rivals]
    earlier = tie_order(user, rivals, len(scores)) < tie_order(user, items[:, None], len(scores))
    ahead = (theirs > own) | ((theirs == own) & earlier)
    return np.where(own[:, 0] > -np.inf, ahead.sum(axis=1) + 1.0, np.inf)
