"""From the rows of a file to the pairs that a study uses, as in Müllner et al. 2024."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.index import Index
from noisyrec.data.interactions import Entries, Interactions
from noisyrec.data.splits.row_counts import CAUSES
from noisyrec.data.splits.split import TEST, TRAIN, Round
from noisyrec.errors import UserError

# A rating that equals the mean passes, however the mean was rounded.
TOLERANCE = 1e-12


@dataclass(frozen=True)
class Selection:
    """Holds the rows that a study or a release uses, with their users and items numbered anew."""

    index: Index
    # Ordered by user and then by item. A pair comes once, or with `repeats` once in each part.
    rows: Entries
    # How many of the other rows went for each cause, as `datasets.csv` shows it.
    row_counts: dict[str, Any]
    # Of a protocol by time, for each held-out part.
    rounds: Mapping[str, Round] = field(default_factory=dict)

    def matrix(self) -> csr_array:
        starts = np.searchsorted(self.rows.users, np.arange(self.index.shape[0] + 1))
        ones = np.ones(len(self.rows), np.float32)
        return csr_array((ones, self.rows.items, starts.astype(np.int32)), shape=self.index.shape)

    def unseen(self, parts: np.ndarray) -> dict[str, int]:
        """Count the users and the items that have test rows, and no training row."""
        found = {}
        for side, numbers in (("users", self.rows.users), ("items", self.rows.items)):
            lacking = np.zeros(numbers.max() + 1, bool)
            lacking[numbers[parts == TEST]] = True
            lacking[numbers[parts == TRAIN]] = False
            found[f"unseen_test_{side}"] = int(lacking.sum())
        return found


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
    rows, row_counts = counted(data)
    if not merge_last:
        rows = merged(rows, data, row_counts)
    rows = filtered(
        rows, data.feedback, threshold, min_user_interactions, min_item_interactions, row_counts
    )
    if merge_last:
        rows = merged(rows, data, row_counts)
    user_ids, users = _renumbered(data.index.users, rows.users)
    item_ids, items = _renumbered(data.index.items, rows.items)
    return Selection(Index(user_ids, item_ids), replace(rows, users=users, items=items), row_counts)


def counted(data: Interactions) -> tuple[Entries, dict[str, Any]]:
    """Return the rows without those whose count is 0, and the counts of the rows read so far."""
    rows = data.rows
    row_counts: dict[str, Any] = {"rows_read": len(rows) + sum(data.dropped.values())}
    row_counts |= dict.fromkeys(CAUSES, 0) | data.dropped
    row_counts["users_not_selected"] = data.users_not_selected
    if data.feedback == "counts" and not rows.values.all():
        row_counts["rows_without_plays"] = int((rows.values == 0).sum())
        rows = rows.where(telling(data))
        if not len(rows):
            raise UserError("every count is 0. Name another column under `columns`.")
    return rows, row_counts


def telling(data: Interactions) -> np.ndarray:
    """Mark all rows but those with a count of 0, which say nothing of a user."""
    return (data.rows.values > 0) | (data.feedback != "counts")


def cells_of(rows: Entries) -> np.ndarray:
    """Return one number for each pair, which sorts by user and then by item."""
    return rows.users.astype(np.int64) << 31 | rows.items


def among(rows: Entries, others: Entries) -> np.ndarray:
    """Mark the rows whose pair is one of `others`, which are ordered by user and then by item."""
    cells, known = cells_of(rows), cells_of(others)
    return known[np.minimum(known.searchsorted(cells), len(known) - 1)] == cells


def merged(
    rows: Entries, data: Interactions, row_counts: dict[str, Any], repeats: bool = False
) -> Entries:
    """Merge equal pairs: counts add up, and ratings take their mean.

    A pair that is in several files or periods stays in the first, or with `repeats` in each.
    """
    if not rows.origins.any() and (rows.values == 1).all():  # Counting needs no slow argsort.
        cells, sizes = np.unique(cells_of(rows), return_counts=True)
        totals, origins = sizes.astype(float), np.zeros(len(cells), np.int8)
    else:
        keys, groups = np.unique(cells_of(rows) << 2 | rows.origins, return_inverse=True)
        kept = repeats | (np.diff(keys >> 2, prepend=-1) > 0)
        cells, origins = keys[kept] >> 2, (keys[kept] & 3).astype(np.int8)
        totals, sizes = np.bincount(groups, rows.values)[kept], np.bincount(groups)[kept]
    row_counts["rows_in_earlier_part"] = len(rows) - int(sizes.sum())
    row_counts["repeats_merged"] = int(sizes.sum()) - len(cells)
    users, items = (numbers.astype(np.int32) for numbers in np.divmod(cells, 1 << 31))
    return Entries(users, items, totals / sizes if data.feedback == "ratings" else totals, origins)


def filtered(
    rows: Entries,
    feedback: str,
    threshold: str | float,
    min_user_interactions: int,
    min_item_interactions: int,
    row_counts: dict[str, Any],
    passed: np.ndarray | bool = False,
) -> Entries:
    """Prune the rows, and keep those that reach the threshold or are marked as `passed`."""
    found = scores(rows, feedback, rows)
    if feedback == "events":
        threshold = "none"
    elif threshold == "mean":
        threshold = math.fsum(found) / len(found)  # Exact, so the same in any order.
    kept = _unpruned(
        rows, {"user": min_user_interactions, "item": min_item_interactions}, row_counts
    )
    cut = None if threshold == "none" else float(threshold)
    passes = reach(found, cut) | passed
    row_counts |= {"threshold": cut, "rows_below_threshold": int((kept & ~passes).sum())}
    before, unpruned, left = (
        int(np.count_nonzero(np.bincount(rows.users, among)))
        for among in (None, kept, kept & passes)
    )
    row_counts |= {"users_before_filters": before, "users_pruned": before - unpruned}
    row_counts["users_without_positives"] = unpruned - left
    if not left:
        raise UserError(f"no rating reaches the threshold of {cut:g}. Lower `threshold`.")
    return rows.where(kept & passes)


def scores(rows: Entries, feedback: str, basis: Entries) -> np.ndarray:
    """Return the ratings, or the counts scaled between their user's least and most in `basis`."""
    if feedback != "counts":
        return rows.values
    least, most = np.full((2, basis.users.max() + 1), [[math.inf], [0]])
    np.minimum.at(least, basis.users, basis.values)
    np.maximum.at(most, basis.users, basis.values)
    spread = np.where(most > least, most - least, 1)
    return 1 + 4 * (rows.values - least[rows.users]) / spread[rows.users]


def reach(found: np.ndarray, cut: float | None) -> np.ndarray:
    """Mark the scores that are at or above `cut`, or all of them if there is no cut."""
    return found >= (-math.inf if cut is None else cut - TOLERANCE * abs(cut))


def _unpruned(rows: Entries, minimums: dict[str, int], row_counts: dict[str, Any]) -> np.ndarray:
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
    row_counts |= {f"rows_of_rare_{side}s": count for side, count in pruned.items()}
    return kept


def _renumbered(ids: Any, numbers: np.ndarray) -> tuple[Any, np.ndarray]:
    present = np.bincount(numbers, minlength=len(ids)) > 0
    return ids.filter(present), (np.cumsum(present, dtype=np.int32) - 1)[numbers]
