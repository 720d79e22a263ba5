"""Two cuts on one timeline: training rows, then validation rows, then test rows."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from noisyrec.data.interactions import Entries, Interactions
from noisyrec.data.reading.times import microseconds, spelled
from noisyrec.data.splits.positives import (
    Selection,
    counted,
    filtered,
    merged,
    reach,
    scores,
    selection,
)
from noisyrec.data.splits.split import TEST, TRAIN, VALID
from noisyrec.errors import UserError, naming

# A share of the rows, or the moment at which the part starts, in ISO's spelling.
Cut = float | str


def split_by_time(
    data: Interactions,
    valid: Cut,
    test: Cut,
    threshold: str | float,
    min_user_interactions: int,
    min_item_interactions: int,
) -> Selection:
    """A row's origin is its part. Only training rows decide the threshold, filters and ids.

    A later row of a user or an item that training lacks is left out: no model could list it.
    """
    assert data.times is not None
    starts = find_cuts(data.times, valid, test)
    periods = np.searchsorted(starts, data.times, side="right").astype(np.int8)
    rows, account = counted(replace(data, rows=replace(data.rows, origins=periods)))
    rows = merged(rows, data, account)
    early = rows.where(rows.origins == TRAIN)
    with naming(f"before {spelled(starts[0])}"):
        if not len(early):
            raise UserError("every count is 0. Move `temporal.valid`.")
        training = filtered(
            early, data.feedback, threshold, min_user_interactions, min_item_interactions, account
        )

    def unseen(side: str, later: Entries) -> np.ndarray:
        numbers = getattr(later, f"{side}s")
        new = ~np.isin(numbers, getattr(training, f"{side}s"), kind="table")
        account[f"rows_of_new_{side}s"] = int(new.sum())
        account[f"unseen_test_{side}s"] = len(np.unique(numbers[new & (later.origins == TEST)]))
        return new

    later = rows.where(rows.origins != TRAIN)
    later = later.where(~unseen("user", later))
    passes = reach(scores(later, data.feedback, early), account["threshold"])
    account["rows_below_threshold"] += int((~passes).sum())
    later = later.where(passes)
    later = later.where(~unseen("item", later))
    for part, key in ((VALID, "valid"), (TEST, "test")):
        if not (later.origins == part).any():
            raise UserError(
                f"the {key} part, from {spelled(starts[part - 1])}, has no positive of a user and "
                f"an item that training has. Move `temporal.{key}`, or lower the filters."
            )
    account |= {"valid_from": spelled(starts[0]), "test_from": spelled(starts[1])}
    return selection(data.index, _in_order(training, later), account)


def find_cuts(times: np.ndarray, valid: Cut, test: Cut) -> list[int]:
    """When validation and testing start. A row at that very time belongs to the later part."""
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
        """The part's first time, and the number of rows before it."""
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


def _in_order(first: Entries, second: Entries) -> Entries:
    both = Entries(
        *map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True))
    )
    # Each is in order already, which a stable sort makes use of.
    return both.where(np.argsort(both.users.astype(np.int64) << 32 | both.items, kind="stable"))
