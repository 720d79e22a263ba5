"""The protocol `temporal`: two cuts on one timeline, before the validation and the test rows."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from noisyrec.data.index import Index
from noisyrec.data.interactions import Entries, Interactions
from noisyrec.data.matrix import from_pairs
from noisyrec.data.reading.times import microseconds, spelled
from noisyrec.data.splits.positives import (
    Selection,
    among,
    cells_of,
    counted,
    filtered,
    merged,
    reach,
    scores,
    telling,
)
from noisyrec.data.splits.split import STAGES, TEST, TRAIN, VALID, Round
from noisyrec.errors import UserError, naming
from noisyrec.serving.histories import Histories

# A share of the rows, or the moment at which the part starts, in ISO's spelling.
Cut = float | str


def temporal(
    data: Interactions,
    filters: Mapping[str, Any],
    repeats: bool,
    random: np.random.Generator,
    *,
    valid: Cut,
    test: Cut,
    new_items: bool,
    test_users: int | None,
) -> Selection:
    """Select the rows before each cut as a service would have on that day, and those after it.

    The rows before the first cut decide the threshold. The counts are those of the second cut.
    `test_users` samples the users who are measured after each cut, and changes no training row.
    """
    if data.times is None:
        raise UserError(
            "`temporal` needs times, and `order` only orders one user's rows. Name a column as "
            "`columns: {time: NAME}`, or use `protocols: [next-item]`."
        )
    starts = find_cuts(data.times, valid, test)
    events, times = counted(data)[0], data.times[telling(data)]
    # One sort here makes all the later ones quick.
    order = np.argsort(cells_of(events))
    events, times = events.where(order), times[order]
    # `merge_last` has no place here: a pair's first time decides its part.
    settings = {key: value for key, value in filters.items() if key != "merge_last"}
    trained, targets = list[Entries](), list[Entries]()
    for key, start, end in zip(STAGES, starts, [starts[1], times.max() + 1], strict=True):
        row_counts = counted(data)[1]
        rows = replace(events, origins=(times >= start).astype(np.int8)).where(times < end)
        rows = merged(rows, data, row_counts, repeats)
        early, later = rows.where(rows.origins == 0), rows.where(rows.origins == 1)
        with naming(f"before {spelled(start)}"):
            if not len(early):
                raise UserError("every count is 0. Move `temporal.valid`.")
            # A pair that has trained once stays, whatever its later ratings.
            passed = among(early, trained[0]) if trained else False
            trained.append(
                filtered(early, data.feedback, **settings, row_counts=row_counts, passed=passed)
            )
        if row_counts["threshold"] is not None:
            settings["threshold"] = row_counts["threshold"]
        targets.append(_targets(later, early, trained[-1], data.feedback, row_counts, new_items))
        if not np.isin(targets[-1].items, trained[-1].items).any():
            raise UserError(
                f"the {key} part, from {spelled(start)}, has no positive of a user and "
                f"an item that training has. Move `temporal.{key}`, or lower the filters."
            )
    row_counts |= {"valid_from": spelled(starts[0]), "test_from": spelled(starts[1])}

    users = _Numbering(data.index.shape[0], [rows.users for rows in trained])
    items = _Numbering(data.index.shape[1], [rows.items for rows in trained + targets], levels=3)
    index = Index(data.index.users.take(users.order), data.index.items.take(items.order))

    def renumbered(rows: Entries) -> Entries:
        return replace(rows, users=users.numbers[rows.users], items=items.numbers[rows.items])

    # One order for both cuts, so that the two samples overlap as much as they can.
    rounds, lots = {}, random.random(index.shape[0])
    for at, (key, start) in enumerate(zip(STAGES, starts, strict=True)):
        known = among(events, trained[at])
        past, held_out = renumbered(events.where(known)), renumbered(targets[at])
        owners = np.unique(held_out.users)
        drawn = owners[np.argsort(lots[owners])[:test_users]]
        held_out = held_out.where(np.isin(held_out.users, drawn))
        shape = (users.sizes[at], items.sizes[at])
        rounds[key] = Round(
            Histories.of_times(past.users, past.items, shape, times[known], start, repeats),
            _in_order(renumbered(trained[at])).values,
            from_pairs(held_out.users, held_out.items, index.shape),
        )
    is_old = among(trained[1], trained[0])
    training = replace(trained[1], origins=np.where(is_old, TRAIN, VALID).astype(np.int8))
    tested = replace(targets[1], origins=np.full(len(targets[1]), TEST, np.int8))
    return Selection(index, _in_order(renumbered(training), renumbered(tested)), row_counts, rounds)


def _targets(
    later: Entries,
    early: Entries,
    training: Entries,
    feedback: str,
    row_counts: dict[str, Any],
    new_items: bool,
) -> Entries:
    """Return the rows after a cut that count: the positives of users whom training has."""
    is_new = ~np.isin(later.users, training.users, kind="table")
    row_counts["rows_of_new_users"] = int(is_new.sum())
    row_counts["unseen_test_users"] = len(np.unique(later.users[is_new]))
    later = later.where(~is_new)
    passes = reach(scores(later, feedback, early), row_counts["threshold"])
    row_counts["rows_below_threshold"] += int((~passes).sum())
    later = later.where(passes)
    is_new = ~np.isin(later.items, training.items, kind="table")
    row_counts["unseen_test_items"] = len(np.unique(later.items[is_new]))
    row_counts["unseen_item_rows" if new_items else "rows_of_new_items"] = int(is_new.sum())
    return later if new_items else later.where(~is_new)


class _Numbering:
    """New numbers for users or items, in which those of an earlier training come first."""

    def __init__(self, count: int, groups: list[np.ndarray], levels: int = 2) -> None:
        level = np.full(count, levels)
        for at, members in reversed(list(enumerate(groups))):
            level[members] = min(at, levels - 1)
        self.sizes = np.cumsum(np.bincount(level, minlength=levels))[:levels].tolist()
        everyone = np.argsort(level, kind="stable")
        self.order, self.numbers = everyone[: self.sizes[-1]], np.argsort(everyone).astype(np.int32)


def find_cuts(times: np.ndarray, valid: Cut, test: Cut) -> list[int]:
    """Return when validation and testing start. A row at that very time is in the later part."""
    ordered = np.sort(times)
    # Where the time changes: rows with equal times stay on one side.
    steps = np.flatnonzero(np.diff(ordered)) + 1
    if len(steps) < 2:
        found = " or ".join(spelled(time) if time else "0" for time in np.unique(ordered))
        raise UserError(
            f"every row has the time {found}, so there is no timeline to cut in three. Use a copy "
            "with real times, or another protocol."
        )

    def start(key: str, cut: Cut, allowed: np.ndarray, end: int, whole: int) -> tuple[int, int]:
        """Return the part's first time, and the number of rows before it."""
        if isinstance(cut, str):
            time = microseconds(datetime.fromisoformat(cut))
            if 0 < (before := int(ordered.searchsorted(time))) < end:
                return time, before
        elif len(allowed):
            before = int(allowed[abs(allowed - (end - cut * whole)).argmin()])
            return int(ordered[before]), before
        raise UserError(
            f"`temporal.{key}` of {cut} leaves a part without rows: the times "
            f"{'before the test part ' if key == 'valid' else ''}run from "
            f"{spelled(ordered[0])} to {spelled(ordered[end - 1])}. Choose a date between them."
        )

    test_from, end = start("test", test, steps[1:], len(ordered), len(ordered))
    # After a date, not even the number of later rows may move the first cut.
    whole = end if isinstance(test, str) else len(ordered)
    return [start("valid", valid, steps[steps < end], end, whole)[0], test_from]


def _in_order(*parts: Entries) -> Entries:
    """Join the parts, and order their rows by user and item. Equal pairs keep the parts' order."""
    rows = Entries(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    return rows.where(np.argsort(cells_of(rows), kind="stable"))
