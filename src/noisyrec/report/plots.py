"""The kinds of plot that several questions use: curves against epsilon, and rows of groups."""

import textwrap
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noisyrec.analysis.results.keys import ALL, Cell, at, cells_of, groups_of
from noisyrec.analysis.results.study import INTERVAL, SERIES, Study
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
    rows = rows[[*dict.fromkeys([*SERIES, line]), "metric", *INTERVAL]].assign(cell=cells_of(rows))
    cases = rows.groupby([key for key in SERIES if key != line], sort=False)
    with_dp = (case for case in cases if any(one.private for one in case[1]["cell"]))
    for metric, (keys, case) in product(metrics, drawing.fitting(with_dp, len(metrics))):
        kind, *others = {study.guarantee(one).kind for one in case["cell"] if one.private}
        title = study.titled(keys[:2], ", ".join(map(study.display, keys[2:])))
        axes = drawing.panel(title, "" if others else f"({kind})")
        xs = _epsilon_axis(study, axes, {*case["cell"]})
        for one, points in case[case["metric"] == metric].groupby(line, sort=False):
            placed = np.column_stack([[*map(xs.get, points["cell"])], points[INTERVAL]])
            _draw(axes, placed, drawing.key(labels[one], styles[one]), min(0.13, 0.4 / len(styles)))
        if is_change := metric.startswith("delta"):
            axes.axhline(0, **RULE)
        figures = at(rows[rows["metric"] == metric], keys[:2])[INTERVAL].to_numpy(float)
        axes.set(ylabel=metric_label(study, metric), ylim=view(figures, *[0] * is_change))
        axes.grid(axis="y")
    return drawing


def _epsilon_axis(study: Study, axes: Axes, settings: set[Cell]) -> dict[Cell, float]:
    """Label the axis, and return each setting's place. Only audited epsilons are drawn to scale."""
    audited = {one: study.figure(one, "audited_epsilon").value for one in settings}
    with_dp = [epsilon for one, epsilon in audited.items() if one.private]
    # Only local mechanisms are audited, and each point with DP needs its place.
    if study.config["report"]["epsilon_axis"] == "audited" and not np.isnan(with_dp).any():
        limits = max(with_dp) + 0.3, min(with_dp) - 0.3
        axes.set(xlim=limits, xlabel="Audited ε, median profile (more noise →)")
        return audited
    ticks = sorted({one.epsilon for one in settings}, reverse=True)
    step = 1 + (len(ticks) - 1) // 9
    axes.set_xticks(range(len(ticks))[::step], map(epsilon_label, ticks[::step]))
    axes.set(xlim=(-0.4, len(ticks) - 0.6), xlabel="ε (more noise →)")
    return {one: ticks.index(one.epsilon) for one in settings}


def _draw(axes: Axes, points: np.ndarray, look: Look, opacity: float) -> None:
    """Draw a curve with its band. Each point has its x, its value and its interval's ends."""
    # On the audited axis, no DP has no place, so its value is a rule.
    unplaced = np.isnan(points[:, 0])
    for value in points[unplaced, 1]:
        axes.axhline(value, color=look["color"], linewidth=0.8, linestyle=":")
    points = points[~unplaced]
    x, y, low, high = points[points[:, 0].argsort()].T
    axes.plot(x, y, **look)
    if len(x) == 1:
        x, low, high = x + np.array([-0.04, 0.04]), low.repeat(2), high.repeat(2)
    axes.fill_between(x, low, high, color=look["color"], alpha=opacity, linewidth=0)


def short_label(value: str, small: bool = False) -> str:
    """Fit a group's name beside a row, with a star if the group is small."""
    text = "unknown" if value == NA else value
    return textwrap.fill(text, LABEL_LENGTH, max_lines=2, placeholder="…") + ("*" if small else "")


def rows_panel(drawing: Drawing, title: str, labels: list[str], per_row: int) -> Axes:
    """Add a panel with a row for each label, and room in a row for `per_row` marks."""
    longest = max(len(line) for label in labels for line in label.split("\n"))
    row_height = max(0.3 if any("\n" in label for label in labels) else 0.2, 0.05 + 0.075 * per_row)
    axes = drawing.panel(title, height=row_height * len(labels), left=0.3 + 0.07 * longest)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    return axes
