"""A study's stored results, as its tables, figures and report read them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.evaluation.keys import ALL

SPLIT = ["dataset", "protocol"]
# A line of a figure: a model under a mechanism, across the epsilons.
SERIES = [*SPLIT, "model", "mechanism"]


@dataclass(frozen=True)
class Study:
    folder: Path

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / f"{name}.parquet")

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / "provenance.json").read_text())

    @property
    def config(self) -> dict[str, Any]:
        return self.provenance["config"]

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.table("summary")

    @cached_property
    def plain(self) -> pd.DataFrame:
        """The lists that were not re-ranked."""
        return self.summary[self.summary["reranker"] == "none"]

    @cached_property
    def private(self) -> pd.DataFrame:
        return self.plain[np.isfinite(self.plain["epsilon"])]

    @cached_property
    def without_dp(self) -> pd.DataFrame:
        return self.plain[np.isinf(self.plain["epsilon"])]

    @property
    def attributes(self) -> list[str]:
        return list(self.summary["attribute"].dropna().unique())

    @property
    def basis(self) -> str:
        seeds = len(self.config["seeds"])
        return f"Top {self.config['k']}; " + (
            "one seed." if seeds == 1 else f"mean of {seeds} seeds."
        )

    def with_baselines(self, private: pd.DataFrame) -> pd.DataFrame:
        """Some DP rows, and those without DP once for each mechanism that their model ran under."""
        baselines = self.summary[np.isinf(self.summary["epsilon"])].drop(columns="mechanism")
        keys = [*SERIES, "reranker", "reranker_weight"]
        return pd.concat([private[keys].drop_duplicates().merge(baselines), private])


def of(rows: pd.DataFrame, metric: str, group: str = ALL) -> pd.DataFrame:
    return rows[(rows["metric"] == metric) & (rows["group"] == group)]


def main_metric(protocol: str) -> str:
    """What each paper judges accuracy by."""
    return "mrr" if protocol in ("user-folds", "item-folds") else "recall"


def names(rows: pd.DataFrame, *keys: str) -> pd.Series:
    """The values of the keys that differ among the rows, or else of the first key."""
    varying = [key for key in keys if rows[key].nunique() > 1] or [keys[0]]
    text = rows[varying[0]]
    for key in varying[1:]:
        text = text + ", " + rows[key]
    return text
