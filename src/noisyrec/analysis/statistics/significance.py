"""Tests against the baseline, over users and seeds; and between groups, over users."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from noisyrec.analysis.metrics.accuracy import ACCURACY
from noisyrec.analysis.metrics.per_user import COMPARED
from noisyrec.analysis.results.keys import ALL
from noisyrec.analysis.statistics.jackknife import known_mean
from noisyrec.data.groups import NA

COLUMNS = ["test", "attribute", "metric", "users", "statistic", "p_value"]
FAMILY = ["dataset", "protocol", "test", "attribute", "metric"]
_BETWEEN_GROUPS = (*ACCURACY, "mrr_1r", "poplift", "delta_recall_pct")


def tests_of(
    users: Mapping[str, np.ndarray],
    attributes: pd.DataFrame,
    extra_metrics: Sequence[str] = (),  # noqa: PT028
) -> pd.DataFrame:
    """Test one cell against its baseline, and test whether each attribute's groups differ."""
    means = {name: known_mean(values) for name, values in users.items()}
    tests = [*_wilcoxon(users, extra_metrics), *_kruskal(means, attributes, extra_metrics)]
    return pd.DataFrame(tests, columns=COLUMNS)


def _wilcoxon(
    users: Mapping[str, np.ndarray], extra_metrics: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """Test each metric's change over users and over seeds, and take the larger p-value.

    Over users alone, a setting differs from itself on other seeds up to half of the time.
    """
    for metric in (*COMPARED, *extra_metrics) if "impacted" in users else ():
        from scipy.stats import wilcoxon  # Slow to import, and not every study needs it.

        changes = users[metric] - users[f"base_{metric}"]
        # Rounded, so that equal changes tie, and no change is 0, however the sums were rounded.
        by_user, by_seed = (np.round(known_mean(changes, axis), 12) for axis in (0, 1))
        by_user = by_user[~np.isnan(by_user)]
        statistic, p_value = wilcoxon(by_user[by_user != 0]) if by_user.any() else (0.0, 1.0)
        p_value = np.maximum(p_value, _t_test(by_seed[~np.isnan(by_seed)]))
        yield "wilcoxon", ALL, metric, len(by_user), statistic, p_value


def _t_test(changes: np.ndarray) -> float:
    """Return Student's two-sided p-value for a mean of 0. One seed gives none."""
    if len(changes) < 2:
        return np.nan
    if not np.ptp(changes):
        return float(not changes.any())
    t = abs(changes.mean()) / changes.std(ddof=1) * len(changes) ** 0.5
    return float(2 * stdtr(len(changes) - 1, -t))


def _kruskal(
    users: Mapping[str, np.ndarray], attributes: pd.DataFrame, extra_metrics: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    for attribute, groups in attributes.items():
        from scipy.stats import kruskal

        members = [np.asarray(groups == name) for name in sorted({*groups.dropna()} - {NA})]
        for metric in (*filter(users.__contains__, _BETWEEN_GROUPS), *extra_metrics):
            values = np.round(users[metric], 12)
            samples = list(filter(len, (values[own & ~np.isnan(values)] for own in members)))
            if len(samples) > 1:
                known = np.concatenate(samples)
                result = kruskal(*samples) if np.ptp(known) else (0.0, 1.0)
                yield "kruskal-wallis", attribute, metric, len(known), *result


def holm(p_values: pd.Series) -> pd.Series:
    """Apply Holm's step-down correction to one family of tests."""
    values, adjusted = p_values.to_numpy(float), np.full(len(p_values), np.nan)
    order = np.argsort(values, kind="stable")[: p_values.count()]  # An unknown one sorts last.
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1))
    return pd.Series(np.minimum(adjusted, 1), p_values.index)
