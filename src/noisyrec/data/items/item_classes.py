"""Head, mid and tail: the items that hold 20%, 60% and 20% of the rows, most popular first."""

import numpy as np

CLASSES = ("head", "mid", "tail")
HEAD, MID, TAIL = range(len(CLASSES))


def item_classes(counts: np.ndarray) -> np.ndarray:
    """Give each item its class. One that straddles a cut is in the more popular class."""
    order = np.argsort(-counts, kind="stable")
    rows_before = np.cumsum(counts[order]) - counts[order]
    classes = np.empty(len(counts), np.int8)
    # In whole numbers, so that an item that starts exactly at a cut is past it.
    classes[order] = np.digitize(5 * rows_before, [counts.sum(), 4 * counts.sum()])
    return classes
