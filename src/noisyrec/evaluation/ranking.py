"""From scores to each user's list, and to the rank of each held-out item."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import pairs, positions
from noisyrec.errors import UserError
from noisyrec.parallel import Workers, spans

BLOCK_CELLS = 1 << 22


class Scorer(Protocol):
    """A trained model. Its class has `load(path)`."""

    thread_safe: bool

    def scores(self, users: slice) -> np.ndarray:
        """A fresh users x items block. An item that the model cannot score has -inf."""


@dataclass(frozen=True)
class Ranking:
    # The lists, ordered by user and then by rank.
    users: np.ndarray
    items: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray
    # In the order of `pairs(held_out)`; inf for an item that was not scored.
    held_out_ranks: np.ndarray


def rank(
    scorer: Scorer, masked: csr_array, held_out: csr_array, depth: int, threads: int = 1
) -> Ranking:
    """Rank all items but the `masked`. Ties go to the lower index. Ranks count from 1.

    A user with fewer than `depth` candidates gets a shorter list.
    """
    n_users, n_items = masked.shape

    def rank_block(block: slice) -> tuple[np.ndarray, ...]:
        scores = scorer.scores(block)
        if np.isnan(scores).any():
            raise UserError("the model gives NaN scores. Try a lower `learning_rate`.")
        scores[pairs(masked[block])] = -np.inf
        ascending = np.sort(scores, axis=1)
        floor = np.maximum(ascending[:, [-min(depth, n_items)]], np.finfo(scores.dtype).min)
        users, items = np.nonzero(scores >= floor)
        order = np.lexsort((items, -scores[users, items], users))
        ranks = positions(users) + 1
        listed = order[ranks <= depth]
        users, items = users[listed], items[listed]
        targets = held_out[block]
        target_ranks = map(
            _ranks_of, np.split(targets.indices, targets.indptr[1:-1]), scores, ascending
        )
        return (
            users + block.start,
            items,
            ranks[ranks <= depth].astype(np.int32),
            scores[users, items],
            np.concatenate([*target_ranks]),
        )

    workers = Workers(threads if scorer.thread_safe else 1)
    blocks = workers.map(rank_block, spans(n_users, max(1, BLOCK_CELLS // n_items)))
    return Ranking(*map(np.concatenate, zip(*blocks, strict=True)))


def _ranks_of(items: np.ndarray, scores: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    own = scores[items]
    not_above = ascending.searchsorted(own, side="right")
    ranks = len(scores) - not_above + 1.0
    for tied in np.flatnonzero(not_above - ascending.searchsorted(own) > 1):
        ranks[tied] += np.count_nonzero(scores[: items[tied]] == own[tied])
    return np.where(own > -np.inf, ranks, np.inf)
