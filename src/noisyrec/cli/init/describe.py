"""What `init` shows of a file, so that a misread is seen before anything is trained."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyrec.data.interactions import Interactions
from noisyrec.data.reading.columns import listed, shown
from noisyrec.data.reading.numbers import SCALE_STEPS
from noisyrec.data.splits.positives import Selection
from noisyrec.data.splits.row_counts import ROW_COUNT_LABELS

FIRST_ROWS, HEAVIEST, BAR = 3, 3, 30
THRESHOLD_MEANS = {
    "ratings": "ratings at or above it are positives",
    "counts": "on counts scaled to 1..5 per user",
    "events": "every pair is a positive",
}


def interactions(paths: list[Path], data: Interactions) -> Iterator[str]:
    rows, index, understood = data.rows, data.index, data.understood
    users, items = np.bincount(rows.users), np.bincount(rows.items)
    sizes = f"{np.count_nonzero(users):,} users, {np.count_nonzero(items):,} items"
    yield f"{' with '.join(map(str, paths))} holds {data.feedback}: {len(rows):,} rows, {sizes}."
    yield "Columns: " + ", ".join(f"{role} = {name!r}" for role, name in understood.columns.items())
    if understood.has_item_lists:
        yield f"{shown(understood.columns['item'])} holds lists. Each of their items is a row."
    if understood.ignored:
        yield f"Ignored: {listed(understood.ignored)}"
    measures = understood.columns.keys() & {"rating", "count"}
    yield "First rows, as read:"
    for at in range(min(FIRST_ROWS, len(rows))):
        user, item = index.users[rows.users[at]].as_py(), index.items[rows.items[at]].as_py()
        value = "".join(f", {role} {rows.values[at]:g}" for role in measures)
        yield f"  user {shown(user)}, item {shown(item)}{value}"
    for role in measures:
        yield from _bars(f"Rows by {role}:", _distribution(rows.values))
    for name, counts in understood.event_kinds.items():
        most = list(counts.items())[:SCALE_STEPS]
        yield from _bars(f"Rows by {shown(name)}:", {shown(text): size for text, size in most})
    yield _heaviest("users", index.users, users)
    yield _heaviest("items", index.items, items)


def selection(feedback: str, chosen: Selection, minimum: int) -> Iterator[str]:
    threshold = chosen.row_counts["threshold"]
    cut = "none" if threshold is None else f"{threshold:g}"
    explanation = THRESHOLD_MEANS[feedback if threshold is not None else "events"]
    needed = f" Users need {minimum} items." if minimum else ""
    yield f"Threshold: {cut} ({explanation}).{needed}"
    counts = chosen.row_counts | {"interactions": len(chosen.rows)}
    yield "Rows:"
    for key, label in ROW_COUNT_LABELS.items():
        if counts[key] or key.startswith(("rows_of_rare", "rows_below", "repeats")):
            yield f"{counts[key]:>14,}  {label.lower()}"
    yield "That leaves {:,} users and {:,} items.".format(*chosen.index.shape)


def groups(path: Path, table: pd.DataFrame) -> Iterator[str]:
    yield f"{path} has the users' attributes. Groups: {', '.join(table) or 'none'}."
    for attribute, values in table.items():
        sizes = values.value_counts(sort=False)
        named = (f"{shown(value)} ({size:,})" for value, size in sizes.items() if size)
        yield f"  {attribute}: {', '.join(named)}"


def _distribution(values: np.ndarray) -> dict[str, int]:
    """Count the rows of each value, or of about ten ranges. The two ends stand alone."""
    distinct, sizes = np.unique(values, return_counts=True)
    starts = np.arange(len(distinct))
    if len(distinct) > SCALE_STEPS:
        tenths = np.searchsorted(np.cumsum(sizes), np.arange(1, 10) * len(values) / 10)
        starts = np.unique([0, 1, *tenths, len(distinct) - 1])
    ends = [*starts[1:] - 1, len(distinct) - 1]
    return {
        " to ".join(f"{distinct[at]:.10g}" for at in sorted({low, high})): int(size)
        for low, high, size in zip(starts, ends, np.add.reduceat(sizes, starts), strict=True)
    }


def _bars(title: str, sizes: dict[str, int]) -> Iterator[str]:
    yield title
    width, most = max(map(len, sizes)), max(sizes.values())
    for label, size in sizes.items():
        yield f"{size:>14,}  {label:<{width}}  {'#' * round(BAR * size / most)}".rstrip()


def _heaviest(side: str, ids: pa.Array, sizes: np.ndarray) -> str:
    top = np.argsort(-sizes, kind="stable")[: min(HEAVIEST, np.count_nonzero(sizes))]
    named = ", ".join(f"{shown(ids[at].as_py())} ({sizes[at]:,})" for at in top)
    return f"Heaviest {side}: {named}. The median is {np.median(sizes[sizes > 0]):,g} rows."
