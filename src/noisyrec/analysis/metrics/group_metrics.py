"""Each metric of a group, from its users' columns. docs/method.md has the definitions."""

from collections.abc import Mapping, Sequence

import numpy as np

from noisyrec.analysis.metrics.accuracy import ACCURACY
from noisyrec.analysis.metrics.per_user import change_pct
from noisyrec.analysis.statistics.jackknife import Tally
from noisyrec.data.items.item_classes import CLASSES

_MEANS = (*ACCURACY, "arp", *(f"exposure_{name}" for name in CLASSES), "valid_recall")
_SHARES = (*_MEANS, "recall_tail", "mrr_1r", "jaccard", "floor_jaccard", "coverage", "gini")
# What an interval is cut to.
RANGES = dict.fromkeys(_SHARES, (0.0, 1.0)) | {
    "impacted_pct": (0.0, 100.0),
    "floor_impacted_pct": (0.0, 100.0),
    **dict.fromkeys(("gap", "mean_gap", "valid_gap"), (0.0, np.inf)),
    **{f"delta_{name}_pct": (-100.0, np.inf) for name in ("recall", "mean_recall", "arp")},
}


def group_metrics(
    users: Mapping[str, np.ndarray], tally: Tally, private: bool, extra_metrics: Sequence[str]
) -> dict[str, np.ndarray]:
    def poplift(arp: np.ndarray) -> np.ndarray:
        return tally.ratio(arp, users["profile_popularity"]) - 1

    metrics = {name: tally.mean(users[name]) for name in (*_MEANS, *extra_metrics)}
    if "recall_tail" in users:
        metrics["recall_tail"] = tally.mean(users["recall_tail"])
    metrics["mean_poplift"] = poplift(users["arp"])
    if np.isnan(users["valid_recall"]).all():
        del metrics["valid_recall"]
    elif "valid_arp" in users:
        metrics["valid_poplift"] = poplift(users["valid_arp"])
    metrics["mrr_1r"] = tally.ratio(users["mrr_1r"] * users["held_out"], users["held_out"])
    if "floor_jaccard" in users:
        moved = users["floor_jaccard"] > 0
        metrics["floor_impacted_pct"] = tally.mean(100.0 * moved)
        metrics["floor_jaccard"] = tally.mean(np.where(moved, users["floor_jaccard"], np.nan))
    if "impacted" not in users:
        return metrics | {"poplift": metrics["mean_poplift"]}

    def of_impacted(name: str) -> np.ndarray:
        return np.where(users["impacted"] > 0, users[name], np.nan)

    # Without DP, a gentle re-ranker may impact only a few users, who do not stand for their group.
    metrics["poplift"] = poplift(of_impacted("arp") if private else users["arp"])
    metrics["impacted_pct"] = tally.mean(100.0 * users["impacted"])
    for name in ("jaccard", "delta_recall_pct", "delta_arp_pct"):
        metrics[name] = tally.mean(of_impacted(name))
    metrics["delta_poplift_pct"] = change_pct(metrics["poplift"], poplift(users["base_arp"]))
    metrics["delta_mean_recall_pct"] = 100 * (
        tally.ratio(users["recall"], users["base_recall"]) - 1
    )
    metrics["delta_mean_poplift"] = metrics["mean_poplift"] - poplift(users["base_arp"])
    for name in extra_metrics:
        metrics[f"delta_mean_{name}"] = tally.mean(users[name] - users[f"base_{name}"])
    return metrics
