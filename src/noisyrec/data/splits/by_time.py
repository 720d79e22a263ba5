"""Each user's events in their order: for a release, and for the protocol `next-item`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from noisyrec.data.interactions import Entries, Interactions
from noisyrec.data.matrix import from_pairs, positions
from noisyrec.data.splits.positives import (
    Selection,
    among,
    cells_of,
    merged,
    select_positives,
    telling,
)
from noisyrec.data.splits.split import STAGES, TEST, TRAIN, VALID, Round
from noisyrec.errors import UserError
from noisyrec.serving.histories import Histories


def histories_until(
    data: Interactions,
    filters: Mapping[str, Any],
    now: int | None,
    repeats: bool,
    random: np.random.Generator,
) -> tuple[Selection, Histories]:
    """Select a source's positives, and return them with their ages.

    With `now`, in microseconds since 1970 and after every row, ages are in days. Without it,
    they give only each user's order, in which `random` breaks ties.
    """
    chosen = select_positives(data, **filters)
    events, clocks = _events_of(chosen, data)
    where = events.users, events.items, chosen.index.shape
    if now is not None:
        return chosen, Histories.of_times(*where, clocks[0], now, repeats)
    return chosen, Histories.of_events(*where, -_steps(events, clocks, random), repeats=repeats)


def next_item(
    data: Interactions,
    filters: Mapping[str, Any],
    repeats: bool,
    random: np.random.Generator,
    *,
    test_users: int | None,
) -> Selection:
    """Hold out each user's last row to test, and the one before to validate.

    Without `repeats`, those are the last two items that were new to the user. A user who would be
    left with nothing to train on only trains, as do those beyond a sample of `test_users`.
    """
    chosen = select_positives(data, **filters)
    events, clocks = _events_of(chosen, data)
    steps, shape = _steps(events, clocks, random), chosen.index.shape
    by_step = np.argsort(steps, kind="stable")
    keys = steps if repeats else cells_of(events)
    # The events that may be held out, from the last of all to the first.
    candidates = by_step[np.sort(np.unique(keys[by_step], return_index=True)[1])][::-1]
    owners = events.users[candidates]
    from_last = positions(-owners.astype(np.int64))
    tested = random.permutation(np.flatnonzero(np.bincount(owners) > 2))[:test_users]
    is_tested = np.isin(owners, tested)
    if not is_tested.any():
        raise UserError("no user has the 3 positives that `next-item` needs. Lower `threshold`.")

    rounds, parts = {}, np.full(len(events), TRAIN, np.int8)
    for key, part, place in zip(STAGES, (VALID, TEST), (1, 0), strict=True):
        held_out = candidates[is_tested & (from_last == place)]
        cuts = np.full(shape[0], steps.max() + 1)
        cuts[events.users[held_out]] = steps[held_out]
        is_past = steps < cuts[events.users]
        past, parts[~is_past] = events.where(is_past), part
        rounds[key] = Round(
            Histories.of_events(past.users, past.items, shape, -steps[is_past], repeats=repeats),
            merged(past, data, {}).values,
            from_pairs(events.users[held_out], events.items[held_out], shape),
        )
    rows = merged(replace(events, origins=parts), data, {}, repeats)
    row_counts = chosen.row_counts | {
        "tied_test_share": _tied_share(events, clocks, steps, held_out)
    }
    row_counts["repeats_merged"] -= len(rows) - len(chosen.rows)
    return Selection(chosen.index, rows, row_counts, rounds)


def _events_of(chosen: Selection, data: Interactions) -> tuple[Entries, list[np.ndarray]]:
    """Return the file's rows of the chosen pairs, in their numbers; and their times and order."""
    users, items = (
        np.asarray(pc.index_in(ids, own).fill_null(-1))[numbers]
        for (_, ids, numbers), own in zip(data.sides(), vars(chosen.index).values(), strict=True)
    )
    rows = Entries(users, items, data.rows.values, np.zeros(len(users), np.int8))
    kept = telling(data) & among(rows, chosen.rows)
    clocks = [clock[kept] for clock in (data.times, data.order) if clock is not None]
    return rows.where(kept), clocks


def _steps(events: Entries, clocks: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Number the events by user and then from first to last. Equal lines share a number.

    Items at equal times are ordered at random, whatever the order of the file's lines.
    """
    order = np.lexsort((events.items, *clocks[::-1], events.users))
    new_time, new_item = (
        np.append(True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
        for keys in ([events.users, *clocks], [events.items])
    )
    distinct = new_time | new_item
    if new_time.sum() == events.users.max() + 1 < distinct.sum():
        raise UserError(
            "each user's rows all have one time, so they have no order. Use a copy with real "
            "times, name a column as `columns: {order: NAME}`, or use another protocol."
        )
    moments = np.cumsum(new_time)[distinct]
    shuffled = np.argsort(np.lexsort((random.random(len(moments)), moments)))
    steps = np.empty(len(events), np.int64)
    steps[order] = shuffled[np.cumsum(distinct) - 1]
    return steps


def _tied_share(
    events: Entries, clocks: list[np.ndarray], steps: np.ndarray, tested: np.ndarray
) -> float:
    """Return the share of the test rows that have the same time as the event before them."""
    by_step = np.empty(steps.max() + 1, np.int64)
    by_step[steps] = np.arange(len(events))
    before = by_step[steps[tested] - 1]
    return float(np.all([clock[before] == clock[tested] for clock in clocks], axis=0).mean())
