"""The most private setting within a tolerated loss of recall, judged on validation rows only."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from noisyrec.evaluation.keys import CELL
from noisyrec.report.answers import places
from noisyrec.report.labels import epsilon_label
from noisyrec.report.study import SPLIT, Study, of


@dataclass(frozen=True)
class Option:
    """The answer for a tolerance, in percent, from `start` and below `stop`."""

    start: float
    stop: float
    sentence: str


def options(study: Study) -> Iterator[Option]:
    """The loss is that from the best model without DP. Privacy is the real epsilon, if audited."""
    audit = study.table("audit").query("profile == 'median'")
    real = audit.assign(real=audit[["analytic_epsilon", "audited_epsilon"]].max(axis=1))
    on_test = of(study.summary, "recall")[[*CELL, "value"]].rename(columns={"value": "recall"})
    for place, rows in places(study, of(study.summary, "valid_recall").dropna(subset="value")):
        rows = rows.merge(on_test)
        private, baselines = (
            rows[np.isfinite(rows["epsilon"])],
            rows.query("mechanism == 'none' and reranker == 'none'"),
        )
        if private.empty or not baselines["value"].max() > 0:
            continue
        best = baselines.nlargest(1, "value").iloc[0]
        private = private.assign(loss=100 * (1 - private["value"] / best["value"]))
        if len(real):
            private = private.merge(real[[*SPLIT, "mechanism", "epsilon", "real"]])
        steps = _frontier(private)
        stops = [*steps["loss"], np.inf]
        yield Option(
            -np.inf,
            stops[0],
            f"On {place}, no setting with DP loses so little; the least loss is {stops[0]:.1f}%.",
        )
        for (_, row), stop in zip(steps.iterrows(), stops[1:], strict=True):
            yield Option(row["loss"], stop, _describe(place, row, best))


def _frontier(private: pd.DataFrame) -> pd.DataFrame:
    """By rising loss, each setting that is more private than all before it."""
    key = "real" if "real" in private else "epsilon"
    ordered = private.sort_values(["loss", key], kind="stable")
    return ordered[~(ordered[key] >= ordered[key].cummin().shift())]


def _describe(place: str, row: pd.Series, best: pd.Series) -> str:
    reranked = (
        ""
        if row["reranker"] == "none"
        else f", re-ranked by {row['reranker']} at {row['reranker_weight']:g}"
    )
    real = f"a real ε of {row['real']:.2f} or more" if "real" in row else "not audited"
    return (
        f"On {place}, the most private setting is {row['model']} under {row['mechanism']} at "
        f"ε = {epsilon_label(row['epsilon'])} ({real}){reranked}. Its validation Recall differs by "
        f"{-row['loss']:+.1f}% from that of {best['model']}, the best model without DP. On the "
        f"test rows it has {row['recall']:.4f} against {best['recall']:.4f}."
    )
