"""The names of metrics in a study that measures lists of several lengths.

The first length has the plain names. Each further one has its own, such as `recall@20`.
"""

from collections.abc import Sequence

import pandas as pd

# The columns and metrics that no length changes, and that therefore stand only once.
UNCUT = ("user", "popularity_group", "profile_popularity", "held_out", "mrr", "base_mrr", "mrr_1r")


def at_each_length(metrics: Sequence[str], lengths: Sequence[int]) -> list[str]:
    """Return each metric's name, followed by its names at the further lengths."""
    endings = ["", *(f"@{k}" for k in lengths[1:])]
    return [name + end for name in metrics for end in (endings[:1] if name in UNCUT else endings)]


def with_length(first: pd.DataFrame, further: pd.DataFrame, k: int) -> pd.DataFrame:
    """Return the table of the first length with the columns that were measured at `k`."""
    return first.assign(**{f"{name}@{k}": further[name] for name in further if name not in UNCUT})


def at_length(table: pd.DataFrame, k: int) -> pd.DataFrame:
    """Return a table of `with_length` as it would be if `k` were the first length."""
    ending = f"@{k}"
    found = {name.removesuffix(ending): table[name] for name in table if name.endswith(ending)}
    return table.assign(**found)


def named_at_length(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    """Rename the `metric` of rows that were measured at `k`, and drop those that ignore it."""
    cut = rows[~rows["metric"].isin(UNCUT)]
    return cut.assign(metric=[f"{name}@{k}" for name in cut["metric"]])
