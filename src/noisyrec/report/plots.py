"""The kinds of plot that several questions use: curves against epsilon, and rows of groups."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noisyrec.analysis.results.cell import Cell, cells_of
from noisyrec.analysis.results.group import ALL, groups_of
from noisyrec.analysis.results.study import BY_EPSILON, INTERVAL, SERIES, Study, at, of
from noisyrec.data.groups import NA
from noisyrec.report.canvas import RULE, Drawing, Look, looks, view
from noisyrec.report.labels import epsilon_label, group_label, metric_label

LABEL_LENGTH = 18


def against_epsilon(
    study: Study,
    name: str,
    caption: str,
    rows: pd.DataFrame,
    metrics: Sequence[str],
    line: str = "model",
) -> Drawing:
    """Draw metrics against epsilon, with a curve for each model, mechanism or group.

    `line` says which. Each metric and dataset has its own panels, and so has each model and
    mechanism that is not a curve.
    """
    drawing = Drawing(name, f"{caption} Bands are 95% intervals, cut at the frame.")
    rows = rows[rows["metric"].isin(metrics) & ((rows["group"] == ALL) != (line == "group"))]
    # A model looks the same in every figure.
    styles = looks(study.models if line == "model" else rows[line].unique())
    labels = {one: study.display(one) for one in styles}
    if line == "group":
        labels = {group.group: group_label(group) for group in groups_of(rows)}
    cases = rows.groupby([key for key in SERIES if key != line], sort=False)
    cases = drawing.fitting((case for case in cases if _private(case[1])), len(metrics))
    for metric in metrics:
        measured = rows[rows["metric"] == metric]
        for (dataset, protocol, *names), case in cases:
            kind, *others = {study.guarantee(one).kind for one in _private(case)}
            title = study.titled((dataset, protocol), ", ".join(map(study.display, names)))
            axes = drawing.panel(title, "" if others else f"({kind})")
            case = _placed(study, axes, case[case["metric"] == metric], case["epsilon"])
            for one, points in case.groupby(line, sort=False):
                look = drawing.key(labels[one], styles[one])
                _draw(axes, points, look, min(0.13, 0.4 / len(styles)))
            figures = at(measured, (dataset, protocol))[INTERVAL].to_numpy(float)
            if is_change := metric.startswith("delta"):
                axes.axhline(0, **RULE)
            axes.set(ylabel=metric_label(study, metric), ylim=view(figures, *[0] * is_change))
            axes.grid(axis="y")
    return drawing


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
    step = 1 + (len(ticks) - 1) // 9
    axes.set_xticks(range(len(ticks))[::step], map(epsilon_label, ticks[::step]))
    axes.set(xlim=(-0.4, len(ticks) - 0.6), xlabel="ε (more noise →)")
    return rows.assign(x=rows["epsilon"].map(ticks.index))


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


def short_label(value: str, small: bool = False) -> str:
    """Fit a group's name beside a row, with a star if the group is small."""
    text = "unknown" if value == NA else value
    return textwrap.fill(text, LABEL_LENGTH, max_lines=2, placeholder="…") + ("*" if small else "")


def rows_panel(
    drawing: Drawing, title: str, labels: list[str], per_row: int, about: Cell | None = None
) -> Axes:
    """Add a panel with a row for each label, and room in a row for `per_row` marks."""
    longest = max(len(line) for label in labels for line in label.split("\n"))
    row_height = max(0.3 if any("\n" in label for label in labels) else 0.2, 0.05 + 0.075 * per_row)
    axes = drawing.panel(
        title, height=row_height * len(labels), left=0.3 + 0.07 * longest, about=about
    )
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    return axes
