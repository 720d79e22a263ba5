"""How a run's exposure spreads over the catalogue."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.statistics.jackknife import blocks_of
from noisyrec.data.matrix import pairs


def coverage(exposure: np.ndarray) -> float:
    """The share of items that are in anyone's list."""
    return float((exposure > 0).mean())


def gini(exposure: np.ndarray) -> float:
    """0 if all items are shown equally often, and `1 - 1 / items` if only one is shown."""
    n, total = len(exposure), exposure.sum()
    return float((2 * np.arange(n) - n + 1) @ np.sort(exposure) / (n * total)) if total else np.nan


def spread(lists: Sequence[csr_array], users: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each item's number of listings in all folds, and its figures as `jackknife` lays them out."""
    rows, items = map(np.concatenate, zip(*(pairs(fold[users]) for fold in lists), strict=True))
    n_items, blocks = lists[0].shape[1], blocks_of(len(users))
    by_block = csr_array((np.ones(len(rows)), (blocks[rows], items)), (blocks.max() + 1, n_items))
    exposure = by_block.sum(axis=0)

    def figures(left: np.ndarray) -> dict[str, float]:
        return {"coverage": coverage(left), "gini": gini(left)}

    samples = [figures(exposure - block.toarray()) for block in by_block]
    return exposure, pd.DataFrame([figures(exposure), *samples])
