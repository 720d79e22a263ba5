"""Figures that draw a metric against epsilon, with 95% bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noisyrec.analysis.results.cell import Cell, cells_of
from noisyrec.analysis.results.group import ALL
from noisyrec.analysis.results.study import BY_EPSILON, INTERVAL, SERIES, SPLIT, Study, at, of
from noisyrec.report.canvas import RULE, Drawing, Look, looks, view
from noisyrec.report.labels import epsilon_label, metric_label

BANDS = "Bands are 95% intervals, cut at the frame."


def by_model(
    study: Study, name: str, caption: str, rows: pd.DataFrame, metrics: Sequence[str]
) -> Drawing:
    """Draw a curve for each model, in a panel for each mechanism."""
    rows = rows[rows["group"] == ALL]
    drawing = Drawing(name, f"{caption} {BANDS}")
    lines = {model: (study.display(model), look) for model, look in looks(study.models).items()}
    against_epsilon(study, drawing, rows.assign(line=rows["model"]), metrics, lines)
    return drawing


def against_epsilon(
    study: Study,
    drawing: Drawing,
    rows: pd.DataFrame,
    metrics: Sequence[str],
    lines: Mapping[Any, tuple[str, Look]],
    apart: Sequence[str] = (),
    by: str = "mechanism",
) -> None:
    """Draw a curve for each `line`, in a panel for each metric, place, `by` and key of `apart`."""
    rows = rows[rows["metric"].isin(metrics)]
    cases = rows.groupby([*SPLIT, by, *apart], sort=False)
    cases = drawing.fitting((case for case in cases if len(_private(case[1]))), len(metrics))
    for metric in metrics:
        measured = rows[rows["metric"] == metric]
        for (dataset, protocol, name, *more), case in cases:
            place = (dataset, protocol)
            where = [study.places[place]] if len(study.places) > 1 else []
            kinds = dict.fromkeys(study.guarantee(one).kind for one in _private(case))
            title = ", ".join([*where, *map(study.display, [*more, name])])
            axes = drawing.panel(title, f"({next(iter(kinds))})" if len(kinds) == 1 else "")
            case = _placed(study, axes, case[case["metric"] == metric], case["epsilon"])
            for line, points in case.groupby("line", sort=False):
                _draw(axes, points, drawing.key(*lines[line]), min(0.13, 0.4 / len(lines)))
            figures = at(measured, place)[INTERVAL].to_numpy(float)
            if metric.startswith("delta"):
                axes.axhline(0, **RULE)
                figures = np.vstack([figures, (0, 0, 0)])
            axes.set(ylabel=metric_label(study, metric), ylim=view(*figures.T))
            axes.grid(axis="y")


def _private(rows: pd.DataFrame) -> list[Cell]:
    return cells_of(rows[np.isfinite(rows["epsilon"])].drop_duplicates(BY_EPSILON))


def _placed(study: Study, axes: Axes, rows: pd.DataFrame, epsilons: pd.Series) -> pd.DataFrame:
    """Label the axis, and give the rows their `x`. Only audited epsilons are drawn to scale."""
    if study.config["report"]["epsilon_axis"] == "audited":
        audited = of(study.private, "audited_epsilon")[[*SERIES, "epsilon", "value"]]
        placed = rows.merge(audited.rename(columns={"value": "x"}), how="left")
        # Only local mechanisms are audited, and each point with DP needs its place.
        with_dp = placed.loc[np.isfinite(placed["epsilon"]), "x"]
        if len(with_dp) and with_dp.notna().all():
            limits = (placed["x"].max() + 0.3, placed["x"].min() - 0.3)
            axes.set(xlim=limits, xlabel="Audited ε, median profile (more noise →)")
            return placed
    ticks = sorted(epsilons.unique(), reverse=True)
    epsilon_ticks(axes, ticks, "ε (more noise →)")
    return rows.assign(x=rows["epsilon"].map(ticks.index))


def epsilon_ticks(axes: Axes, epsilons: Sequence[float], label: str) -> None:
    step = 1 + (len(epsilons) - 1) // 9
    axes.set_xticks(range(len(epsilons))[::step], map(epsilon_label, epsilons[::step]))
    axes.set(xlim=(-0.4, len(epsilons) - 0.6), xlabel=label)


def _draw(axes: Axes, points: pd.DataFrame, look: Look, opacity: float) -> None:
    # On the audited axis, no DP has no place, so its value is a rule.
    for value in points.loc[points["x"].isna(), "value"]:
        axes.axhline(value, color=look["color"], linewidth=0.8, linestyle=":")
    points = points.dropna(subset="x").sort_values("x")
    x, y, low, high = points[["x", *INTERVAL]].to_numpy(float).T
    axes.plot(x, y, **look)
    if len(x) == 1:
        x, low, high = x + np.array([-0.04, 0.04]), low.repeat(2), high.repeat(2)
    axes.fill_between(x, low, high, color=look["color"], alpha=opacity, linewidth=0)
