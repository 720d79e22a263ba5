"""From the rows of a file to the pairs that a study uses, as in Müllner et al. 2024."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.index import Index
from noisyrec.data.reading import Interactions, Rows
from noisyrec.errors import UserError

# A rating that equals the mean passes, however the mean was rounded.
TOLERANCE = 1e-12


@dataclass(frozen=True)
class Selection:
    index: Index
    # Each pair once, ordered by user and then by item.
    rows: Rows
    # Where every other row went.
    account: dict[str, Any]

    def matrix(self) -> csr_array:
        starts = np.searchsorted(self.rows.users, np.arange(self.index.shape[0] + 1))
        ones = np.ones(len(self.rows), np.float32)
        return csr_array((ones, self.rows.items, starts.astype(np.int32)), shape=self.index.shape)


def select_positives(
    data: Interactions,
    threshold: str | float,
    min_user_interactions: int,
    min_item_interactions: int,
    merge_last: bool = False,
) -> Selection:
    """Merge repeated pairs, prune, and keep the scores at or above the threshold.

    A score is the rating, or the count scaled to 1..5 per user. The mean threshold is taken
    before pruning. Pruning counts low scores too, and repeats until nothing changes.
    """
    rows = data.rows
    account: dict[str, Any] = {"rows_read": len(rows) + data.rows_without_item}
    account |= {"rows_without_item": data.rows_without_item, "rows_without_plays": 0}
    if data.feedback == "counts" and not rows.values.all():
        account["rows_without_plays"] = int((rows.values == 0).sum())
        rows = rows.where(rows.values > 0)
        if not len(rows):
            raise UserError("every count is 0. Name another column under `columns`.")
    if not merge_last:
        rows = _merged(rows, data, account)
    scores = _scores(rows, data.feedback)
    if data.feedback == "events":
        threshold = "none"
    elif threshold == "mean":
        threshold = math.fsum(scores) / len(scores)  # Exact, so the same in any order.

    kept = _unpruned(rows, {"user": min_user_interactions, "item": min_item_interactions}, account)
    cut = None if threshold == "none" else float(threshold)
    passes = scores >= (-math.inf if cut is None else cut - TOLERANCE * abs(cut))
    account |= {"threshold": cut, "rows_below_threshold": int((kept & ~passes).sum())}
    rows = rows.where(kept & passes)
    if not len(rows):
        raise UserError(f"no rating reaches the threshold of {cut:g}. Lower `threshold`.")
    if merge_last:
        rows = _merged(rows, data, account)

    (user_ids, users), (item_ids, items) = (
        _renumbered(data.index.users, rows.users),
        _renumbered(data.index.items, rows.items),
    )
    return Selection(Index(user_ids, item_ids), replace(rows, users=users, items=items), account)


def _merged(rows: Rows, data: Interactions, account: dict[str, Any]) -> Rows:
    """Counts add up, and ratings take their mean. A pair in several files stays in the first."""
    width = np.int64(data.index.shape[1])
    cells, pair = np.unique(rows.users * width + rows.items, return_inverse=True)
    files, values = np.zeros(len(cells), np.int8), rows.values
    if rows.files.any():
        files[:] = rows.files.max()
        np.minimum.at(files, pair, rows.files)
        in_first = rows.files == files[pair]
        pair, values = pair[in_first], values[in_first]
    account["rows_in_earlier_part"] = len(rows) - len(pair)
    account["repeats_merged"] = len(pair) - len(cells)
    totals = np.bincount(pair, values)
    users, items = (numbers.astype(np.int32) for numbers in np.divmod(cells, width))
    merged = totals / np.bincount(pair) if data.feedback == "ratings" else totals
    return Rows(users, items, merged, files)


def _scores(rows: Rows, feedback: str) -> np.ndarray:
    if feedback != "counts":
        return rows.values
    least, most = np.full((2, rows.users.max() + 1), [[math.inf], [0]])
    np.minimum.at(least, rows.users, rows.values)
    np.maximum.at(most, rows.users, rows.values)
    spread = np.where(most > least, most - least, 1)
    return 1 + 4 * (rows.values - least[rows.users]) / spread[rows.users]


def _unpruned(rows: Rows, minimums: dict[str, int], account: dict[str, Any]) -> np.ndarray:
    kept, pruned = np.ones(len(rows), bool), dict.fromkeys(minimums, 0)
    before = None
    while pruned != before:
        before = dict(pruned)
        for side, numbers in (("user", rows.users), ("item", rows.items)):
            rare = kept & (np.bincount(numbers, kept) < minimums[side])[numbers]
            pruned[side] += int(rare.sum())
            kept &= ~rare
            if not kept.any():
                setting = f"min_{side}_interactions: {minimums[side]}"
                raise UserError(f"`{setting}` leaves no rows. Lower it.")
    account |= {f"rows_of_rare_{side}s": count for side, count in pruned.items()}
    return kept


def _renumbered(ids: Any, numbers: np.ndarray) -> tuple[Any, np.ndarray]:
    present = np.bincount(numbers, minlength=len(ids)) > 0
    return ids.filter(present), (np.cumsum(present, dtype=np.int32) - 1)[numbers]
