"""From users' rows to their lists, for one history and for a whole file alike."""

import numpy as np
from scipy.sparse import csr_array

from .errors import UserError
from .folder import StoredRelease
from .histories import Histories
from .inputs import UNKNOWN, as_seconds

DAY = 86_400


def histories_of(
    release: StoredRelease,
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    n_users: int,
    in_days: bool,
    now: float | None = None,
) -> Histories:
    """Gather rows as the release's ranker reads them, without those of `UNKNOWN` items.

    `times` are Unix seconds if `in_days`, and otherwise only put a user's rows in order.
    """
    known = items != UNKNOWN
    users, items, times = users[known], items[known], times[known]
    shape = (n_users, len(release.ids))
    ages = None
    if release.ranker.reads_time and in_days:
        nows = np.full(n_users, as_seconds(release.as_of, in_days) if now is None else now)
        if now is None:
            np.maximum.at(nows, users, times)
        ages = (nows[users] - times) / DAY
    elif release.ranker.reads_time:
        ages = -times
    return Histories.of_events(users, items, shape, ages, in_days, release.repeats)


def best_items(
    release: StoredRelease,
    histories: Histories,
    k: int,
    allowed: np.ndarray,
    hidden: csr_array | None = None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each history's best `allowed` items, but for its row of `hidden`, and their scores."""
    rows, scores = histories.rows, np.asarray(release.ranker.scores(histories))
    if scores.shape != rows.shape or scores.dtype.kind != "f" or not scores.max() < np.inf:
        raise UserError(
            f"{type(release.ranker).__name__}.scores should return an array of floats of shape "
            f"{rows.shape}, without NaN."
        )
    # Subtracting is quicker than assigning through a mask.
    penalties = None if allowed.all() else (np.float32(np.inf).view(np.int32) * ~allowed).view("f4")
    lists = []
    masks = [one for one in (None if release.repeats else rows, hidden) if one is not None]
    for user, row in enumerate(scores):
        # Scores of 0 for all items are no advice. Format 1 keeps the lists that it has always had.
        is_silent = row[0] == 0 and release.format_version > 1 and not row.any()
        row = row.copy() if penalties is None else row - penalties
        for mask in masks:
            row[mask.indices[mask.indptr[user] : mask.indptr[user + 1]]] = -np.inf
        best = np.empty(0, int) if is_silent else top(row, k)
        lists.append((best, row[best]))
    return lists


def top(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the places of the k best scores above -inf. Ties follow the catalogue's order."""
    # The best of each of k parts are k scores, so the least of those bounds the list from below.
    parts = max(4 * k, 64)
    floor = np.finfo(scores.dtype).min
    if size := len(scores) // parts:
        floor = max(floor, np.sort(scores[: size * parts].reshape(parts, size).max(axis=1))[-k])
    above = np.flatnonzero(scores > floor)
    found = above[np.argsort(-scores[above], kind="stable")[:k]]
    if len(found) == k:
        return found
    return np.concatenate([found, np.flatnonzero(scores == floor)[: k - len(found)]])
