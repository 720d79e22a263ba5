"""From users to groups, and from seeds to one figure."""

import math
from collections.abc import Iterator

import pandas as pd

from noisyrec.evaluation.accuracy import ACCURACY
from noisyrec.evaluation.per_user import change_pct
from noisyrec.evaluation.popularity import HIGH, LOW

ALL = "all"
CELL = ["dataset", "protocol", "model", "mechanism", "epsilon"]


def summarise_run(users: pd.DataFrame) -> pd.DataFrame:
    """`group, metric, value` for one run. A figure over no users is NaN."""
    values = {
        (group, metric): value
        for group, members in _groups(users)
        for metric, value in _group_metrics(members).items()
    }
    values[ALL, "gap"] = abs(values[LOW, "poplift"] - values[HIGH, "poplift"])
    rows = [(*key, value) for key, value in values.items()]
    return pd.DataFrame(rows, columns=["group", "metric", "value"])


def _groups(users: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield ALL, users
    for group in (LOW, HIGH):
        yield group, users[users["popularity_group"] == group]


def _group_metrics(users: pd.DataFrame) -> dict[str, float]:
    metrics = {name: users[name].mean() for name in (*ACCURACY, "arp")}
    if "impacted" not in users:
        return metrics | {"poplift": _poplift(users, "arp")}
    impacted = users[users["impacted"]]
    poplift = _poplift(impacted, "arp")
    return metrics | {
        "poplift": poplift,
        "impacted_pct": 100 * users["impacted"].mean(),
        **{
            name: impacted[name].mean() for name in ("jaccard", "delta_recall_pct", "delta_arp_pct")
        },
        "delta_poplift_pct": float(change_pct(poplift, _poplift(users, "base_arp"))),
    }


def _poplift(users: pd.DataFrame, arp: str) -> float:
    """(sum of ARP - sum of Gamma) / sum of Gamma."""
    return users[arp].sum() / users["profile_popularity"].sum() - 1 if len(users) else math.nan


def average_seeds(per_seed: pd.DataFrame) -> pd.DataFrame:
    """The mean over the seeds that have a value. `gap` is that between the averaged PopLifts."""
    means = per_seed.groupby([*CELL, "group", "metric"], sort=False)["value"].mean()
    summary = means.reset_index()
    low, high = (means.xs((group, "poplift"), level=("group", "metric")) for group in (LOW, HIGH))
    is_gap = summary["metric"] == "gap"
    cells = pd.MultiIndex.from_frame(summary.loc[is_gap, CELL])
    summary.loc[is_gap, "value"] = (low - high).abs().reindex(cells).to_numpy()
    return summary
