"""One run's metrics for each user, and from those for a group. docs/method.md defines them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.metrics.accuracy import ACCURACY, HeldOut, recall
from noisyrec.analysis.metrics.popularity import Popularity, mean_over_rows
from noisyrec.analysis.statistics.jackknife import GroupSums
from noisyrec.data.items.item_classes import CLASSES
from noisyrec.data.matrix import lengths

# What a run is compared with its baseline on.
COMPARED = ("recall", "ndcg", "mrr", "arp")
_MEANS = (*ACCURACY, "arp", *(f"exposure_{name}" for name in CLASSES), "valid_recall")
_OF_PARTS = ("recall_tail", "recall_new")
_SHARES = (*_MEANS, *_OF_PARTS, "mrr_1r", "jaccard", "floor_jaccard", "coverage", "gini")
# What an interval is cut to.
RANGES = dict.fromkeys(_SHARES, (0.0, 1.0)) | {
    "impacted_pct": (0.0, 100.0),
    "floor_impacted_pct": (0.0, 100.0),
    **dict.fromkeys(("gap", "mean_gap", "valid_gap"), (0.0, np.inf)),
    **{f"delta_{name}_pct": (-100.0, np.inf) for name in ("recall", "mean_recall", "arp")},
}


@dataclass(frozen=True)
class Outcome:
    """What a run gave in one fold: the top k as a 0/1 matrix, and the held-out items' ranks."""

    lists: csr_array
    held_out: HeldOut
    alone: HeldOut
    validation: HeldOut
    valid_lists: csr_array | None = None
    # Parts of `held_out` that get a recall of their own, by that metric's name.
    parts: Mapping[str, HeldOut] = field(default_factory=dict)


def measure_fold(
    run: Outcome, baseline: Outcome | None, popularity: Popularity, k: int
) -> pd.DataFrame:
    """Return a row for each user who has held-out items, indexed by their number.

    `baseline` is the plain run without DP, of the same seed.
    """

    def plain(outcome: Outcome) -> dict[str, np.ndarray]:
        accuracy = {name: metric(outcome.held_out, k) for name, metric in ACCURACY.items()}
        return accuracy | {"arp": mean_over_rows(outcome.lists, popularity.items)}

    with np.errstate(invalid="ignore"):
        columns = plain(run) | {
            "held_out": run.held_out.total(),
            "reciprocal_ranks": run.alone.total(1 / run.alone.ranks),
            "valid_recall": recall(run.validation, k),
        }
        columns |= {name: recall(part, k) for name, part in run.parts.items()}
        if run.valid_lists is not None:
            columns["valid_arp"] = mean_over_rows(run.valid_lists, popularity.items)
        for code, name in enumerate(CLASSES):
            columns[f"exposure_{name}"] = mean_over_rows(
                run.lists, 1.0 * (popularity.classes == code)
            )
        if baseline:
            columns["jaccard"] = jaccard_distance(run.lists, baseline.lists)
            base = plain(baseline)
            columns |= {f"base_{name}": base[name] for name in COMPARED}
    return pd.DataFrame(columns).query("held_out > 0")


def pool_folds(folds: Sequence[pd.DataFrame], popularity: Popularity) -> pd.DataFrame:
    """Average each user's metrics over the folds that test them, and 1R over their pairs."""
    by_user = pd.concat(folds).groupby(level=0)
    users = by_user.mean().drop(columns="reciprocal_ranks")
    users["held_out"] = by_user["held_out"].sum()
    users["mrr_1r"] = by_user["reciprocal_ranks"].sum(min_count=1) / users["held_out"]
    users.insert(0, "popularity_group", popularity.groups[users.index])
    users["profile_popularity"] = popularity.profiles[users.index]
    users["poplift"] = users["arp"] / users["profile_popularity"] - 1
    if "jaccard" in users:
        users["impacted"] = users["jaccard"] > 0
        for name in ("recall", "arp"):
            users[f"delta_{name}_pct"] = change_pct(users[name], users[f"base_{name}"])
    return users


def jaccard_distance(first: csr_array, second: csr_array) -> np.ndarray:
    """Return, for each user, the share of their two lists' items that only one list has."""
    shared = lengths(first.multiply(second))
    either = lengths(first) + lengths(second) - shared
    return (either - shared) / np.maximum(either, 1)


def change_pct(new: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Return the relative change in percent, which is NaN where the base is 0."""
    return 100 * (new - base) / np.where(base == 0, np.nan, base)


def group_metrics(
    users: Mapping[str, np.ndarray], sums: GroupSums, private: bool, extra_metrics: Sequence[str]
) -> dict[str, np.ndarray]:
    """Compute each metric for every group, from columns that are seeds x users."""

    def poplift(arp: np.ndarray) -> np.ndarray:
        return sums.ratio(arp, users["profile_popularity"]) - 1

    metrics = {name: sums.mean(users[name]) for name in (*_MEANS, *extra_metrics)}
    metrics |= {name: sums.mean(users[name]) for name in _OF_PARTS if name in users}
    metrics["mean_poplift"] = poplift(users["arp"])
    if np.isnan(users["valid_recall"]).all():
        del metrics["valid_recall"]
    elif "valid_arp" in users:
        metrics["valid_poplift"] = poplift(users["valid_arp"])
    metrics["mrr_1r"] = sums.ratio(users["mrr_1r"] * users["held_out"], users["held_out"])
    if "floor_jaccard" in users:
        moved = users["floor_jaccard"] > 0
        metrics["floor_impacted_pct"] = sums.mean(100.0 * moved)
        metrics["floor_jaccard"] = sums.mean(np.where(moved, users["floor_jaccard"], np.nan))
    if "impacted" not in users:
        return metrics | {"poplift": metrics["mean_poplift"]}

    def of_impacted(name: str) -> np.ndarray:
        return np.where(users["impacted"] > 0, users[name], np.nan)

    # Without DP, a gentle re-ranker may impact only a few users, who do not stand for their group.
    metrics["poplift"] = poplift(of_impacted("arp") if private else users["arp"])
    metrics["impacted_pct"] = sums.mean(100.0 * users["impacted"])
    for name in ("jaccard", "delta_recall_pct", "delta_arp_pct"):
        metrics[name] = sums.mean(of_impacted(name))
    metrics["delta_poplift_pct"] = change_pct(metrics["poplift"], poplift(users["base_arp"]))
    metrics["delta_mean_recall_pct"] = 100 * (sums.ratio(users["recall"], users["base_recall"]) - 1)
    metrics["delta_mean_poplift"] = metrics["mean_poplift"] - poplift(users["base_arp"])
    for name in extra_metrics:
        metrics[f"delta_mean_{name}"] = sums.mean(users[name] - users[f"base_{name}"])
    return metrics
