"""One run's metrics for each user."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.evaluation.accuracy import ACCURACY, HeldOut, recall
from noisyrec.evaluation.popularity import Popularity, mean_over_rows


@dataclass(frozen=True)
class Outcome:
    """What a run gave: the top k as a 0/1 matrix, and the held-out items' ranks."""

    lists: csr_array
    held_out: HeldOut


def per_user(
    run: Outcome, baseline: Outcome | None, popularity: Popularity, k: int
) -> pd.DataFrame:
    """With a `baseline`, the run without DP of the same seed, also what changed from it."""
    arp = mean_over_rows(run.lists, popularity.items)
    columns = {
        "popularity_group": popularity.groups,
        **{name: metric(run.held_out, k) for name, metric in ACCURACY.items()},
        "arp": arp,
        "profile_popularity": popularity.profiles,
        "poplift": arp / popularity.profiles - 1,
    }
    if baseline is not None:
        jaccard = jaccard_distance(run.lists, baseline.lists)
        base_recall = recall(baseline.held_out, k)
        base_arp = mean_over_rows(baseline.lists, popularity.items)
        columns |= {
            "jaccard": jaccard,
            "impacted": jaccard > 0,
            "base_recall": base_recall,
            "base_arp": base_arp,
            "delta_recall_pct": change_pct(columns["recall"], base_recall),
            "delta_arp_pct": change_pct(arp, base_arp),
        }
    return pd.DataFrame(columns)


def jaccard_distance(first: csr_array, second: csr_array) -> np.ndarray:
    shared = np.diff(first.multiply(second).indptr)
    either = np.diff(first.indptr) + np.diff(second.indptr) - shared
    return (either - shared) / np.maximum(either, 1)


def change_pct(new: np.ndarray | float, base: np.ndarray | float) -> np.ndarray:
    """The relative change in percent; NaN where the base is 0."""
    return 100 * (new - base) / np.where(base == 0, np.nan, base)
