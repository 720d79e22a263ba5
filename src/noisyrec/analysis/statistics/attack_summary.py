"""From the seeds of one attack to one figure with its 95% interval."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import ALL
from noisyrec.analysis.statistics.jackknife import Samples

KEYS = ["attribute", "group", "group_attribute", "member", "metric"]
COLUMNS = [*KEYS, "value", "ci_low", "ci_high", "users", "small"]
# With no event in n trials the jackknife sees no spread, but the rate may be up to this over n.
UNSEEN_EVENTS = 3.7


def summarise(seeds: Sequence[pd.DataFrame], min_group_size: int) -> pd.DataFrame:
    """Average the tables that `measure` gave for each seed, and add the intervals."""
    rows = []
    for _, figures in pd.concat(seeds).groupby("attribute", dropna=False, sort=False):
        by_keys = defaultdict(list)
        for run in _the_right_way_round(figures).to_dict("records"):
            by_keys[tuple(None if pd.isna(run[key]) else run[key] for key in KEYS)].append(run)
        for keys, runs in by_keys.items():
            scale = 100 if runs[0]["metric"].endswith("_pct") else 1
            users = min(run["users"] for run in runs)
            rows.append((*keys, *scale * _with_interval(runs), users, users < min_group_size))
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(KEYS, "str"))


def _the_right_way_round(figures: pd.DataFrame) -> pd.DataFrame:
    """Swap yes and no for an attack that does worse than chance, since that leaks too.

    All seeds and groups are swapped together. Swapping each by itself would inflate chance.
    """
    areas = figures[(figures["group"] == ALL) & (figures["metric"] == "auc") & ~figures["inverted"]]
    worse_than_chance = sum(samples[0] - 0.5 for samples in areas["samples"]) < 0
    guessed = figures["metric"].isin(["auc", "tpr", "fpr"])
    return figures[figures["inverted"] == (guessed & worse_than_chance)]


def _with_interval(runs: Sequence[Mapping[str, Any]]) -> np.ndarray:
    layout = Samples(len(runs))
    samples = layout.over_seeds(np.stack([run["samples"] for run in runs]))
    blocks, trials = (min(run[name] for run in runs) for name in ("blocks", "trials"))
    margin = np.hypot(layout.margin(samples, blocks), UNSEEN_EVENTS / trials)
    # One user, or one block of them, says nothing about the spread.
    margin = np.nan_to_num(margin, nan=1)
    return np.clip(samples[0] + margin * np.array([0, -1, 1]), 0, 1)
