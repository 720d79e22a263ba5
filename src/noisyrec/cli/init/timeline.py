"""Choosing the protocol that suits how a file's users behave over time."""

from dataclasses import dataclass

import numpy as np

from noisyrec.config.protocols import Temporal
from noisyrec.data.interactions import Interactions
from noisyrec.data.reading.columns import shown
from noisyrec.data.splits.temporal import find_cuts

DAY = 86_400 * 10**6
# A visit lasts a day, or this part of a shorter file's whole time.
VISITS_IN_A_FILE = 20
# Users come back if this share of the rows follows their first visit. Where the rows of a visit
# have no order, as in a shop's basket, the smaller share is enough.
MOST_RETURN, SOME_RETURN = 0.5, 0.05
# Users buy again if this share of their later rows is of an item that they had.
MANY_REPEAT = 0.1
# The share of the rows that a held-out period has where the config gives none.
USUAL_PERIOD = float(Temporal().test)
# The shares that a shortened period may have, and its fewest rows.
SHORT_PERIODS, FEWEST_ROWS = (0.05, 0.03, 0.02, 0.01), 5_000
# A period is too long if a larger share of its rows is of items that came during it.
MOST_NEW = 0.2


@dataclass(frozen=True)
class Habits:
    protocol: str
    repeats: bool
    reason: str


def habits_of(data: Interactions) -> Habits:
    """Choose `temporal` where users come back, `next-item` where they come once, or `holdout`."""
    users, items = data.rows.users, data.rows.items
    role = "order" if data.times is None else "time"
    clock, name = data.order if data.times is None else data.times, data.understood.columns[role]
    assert clock is not None
    pairs = np.unique(users.astype(np.int64) << 32 | items, return_inverse=True)[1]
    since_start, since_first = _since_first(clock, users), _since_first(clock, pairs)
    if not since_start.any() or not _since_first(clock, items).any():
        return Habits("holdout", False, f"{shown(name)} does not say when a user had an item")
    if role == "order":
        moments = len(np.unique(users.astype(np.int64) << 32 | clock))
        if moments < 0.9 * len(users):
            return Habits("holdout", False, f"{shown(name)} does not put a user's rows in order")
        visit, protocol = 0, "next-item"
        reason = f"{shown(name)} orders each user's rows, but gives no dates"
    else:
        first, last = np.quantile(clock, [0.01, 0.99])
        visit = min(DAY, (last - first) / VISITS_IN_A_FILE)
        later = (since_start > visit).mean()
        are_baskets = (since_start == 0).mean() > 0.8 * (1 - later)
        comes_back = later >= (SOME_RETURN if are_baskets else MOST_RETURN)
        protocol = "temporal" if comes_back else "next-item"
        reason = (
            f"users come back: by {shown(name)}, {later:.0%} of the rows follow their first visit"
            if comes_back
            else f"users come in one burst: by {shown(name)}, {1 - later:.0%} of the rows are of "
            "their first visit"
        )
    gap = visit if protocol == "temporal" else 0
    again = (since_first > gap).sum() / (since_start > gap).sum()
    repeats = bool(again >= MANY_REPEAT)
    verdict = "so buying again counts (`repeats`)" if repeats else "so only new items count"
    had = f"Of users' later rows, {again:.0%} are of an item that they had, {verdict}"
    return Habits(protocol, repeats, f"{reason}. {had}")


def period_of(times: np.ndarray, items: np.ndarray) -> float:
    """Choose the share of the rows for each of the two held-out periods of `temporal`.

    No model can list an item that came after its training, so news needs shorter periods.
    """
    arrivals = times - _since_first(times, items)
    for share in (USUAL_PERIOD, *SHORT_PERIODS):
        if share * len(times) < FEWEST_ROWS:
            break
        valid, test = find_cuts(times, share, share)
        periods = (valid, (times >= valid) & (times < test)), (test, times >= test)
        new = [np.sum(arrivals[rows] >= cut) / max(rows.sum(), 1) for cut, rows in periods]
        if max(new) <= MOST_NEW:
            return share
    return USUAL_PERIOD


def _since_first(clock: np.ndarray, groups: np.ndarray) -> np.ndarray:
    first = np.full(groups.max() + 1, clock.max())
    np.minimum.at(first, groups, clock)
    return clock - first[groups]
