"""Runs that lie far from the other seeds of their cell, as a training that went astray does."""

import numpy as np
import pandas as pd

from noisyrec.analysis.results.cell import CELL, RUN
from noisyrec.analysis.results.group import ALL

METRICS = ("recall", "arp")
# Far is both: this share of the seeds' median, and this many median distances from it.
SHARE, DISTANCES = 0.08, 5


def outlying_runs(per_seed: pd.DataFrame) -> pd.DataFrame:
    """With the `median` of the cell. Of two seeds, neither is the odd one, so both are named."""
    plain = (per_seed["group"] == ALL) & (per_seed["reranker"] == "none")
    runs = per_seed.loc[plain & per_seed["metric"].isin(METRICS), [*RUN, "metric", "value"]]
    cells = [runs[key] for key in (*CELL, "metric")]
    median = runs["value"].groupby(cells).transform("median")
    distance = (runs["value"] - median).abs()
    by_cell = distance.groupby(cells)
    usual = np.where(by_cell.transform("count") > 2, by_cell.transform("median"), 0)
    return runs.assign(median=median)[(distance > SHARE * median) & (distance > DISTANCES * usual)]
