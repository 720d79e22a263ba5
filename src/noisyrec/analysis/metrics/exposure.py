"""How a run's exposure spreads over the catalogue, and over the items' providers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.statistics.jackknife import blocks_of
from noisyrec.data.matrix import pairs

PROVIDER_COLUMNS = ["provider", "items", "catalogue_share", "interaction_share"]
PROVIDER_COLUMNS += ["exposure_share", "coverage"]


def coverage(exposure: np.ndarray) -> float:
    """Return the share of items that are in anyone's list."""
    return float((exposure > 0).mean())


def gini(exposure: np.ndarray) -> float:
    """Return 0 if all items are shown equally often, and up to `1 - 1 / items` if only one is."""
    n, total = len(exposure), exposure.sum()
    return float((2 * np.arange(n) - n + 1) @ np.sort(exposure) / (n * total)) if total else np.nan


def spread(lists: Sequence[csr_array], users: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Return how often each item is listed, and the jackknife samples of coverage and Gini."""
    rows, items = map(np.concatenate, zip(*(pairs(fold[users]) for fold in lists), strict=True))
    n_items, blocks = lists[0].shape[1], blocks_of(len(users))
    by_block = csr_array((np.ones(len(rows)), (blocks[rows], items)), (blocks.max() + 1, n_items))
    exposure = by_block.sum(axis=0)

    def figures(left: np.ndarray) -> dict[str, float]:
        return {"coverage": coverage(left), "gini": gini(left)}

    samples = [figures(exposure - block.toarray()) for block in by_block]
    return exposure, pd.DataFrame([figures(exposure), *samples])


def by_provider(providers: pd.Series, exposures: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return each provider's mean shares over the seeds. All inputs follow the items' order."""
    listings = np.stack([seed["listings"].to_numpy() for seed in exposures])
    popularity = exposures[0]["popularity"].to_numpy()
    items = pd.DataFrame(
        {
            "provider": providers.to_numpy(),
            "items": 1,
            "catalogue_share": 1 / len(providers),
            "interaction_share": popularity / popularity.sum(),
            "exposure_share": (listings / np.maximum(listings.sum(1, keepdims=True), 1)).mean(0),
            "coverage": (listings > 0).mean(0),
        }
    )
    totals = items.groupby("provider", as_index=False).sum()
    return totals.assign(coverage=totals["coverage"] / totals["items"])[PROVIDER_COLUMNS]
