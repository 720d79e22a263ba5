"""The figures of Ekstrand and Pera 2017: who the users are, and how well each group is served."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisyrec.evaluation.keys import ALL
from noisyrec.report.canvas import PANEL_INCHES, Drawing, add_legend, file_name, looks
from noisyrec.report.labels import MEASURES
from noisyrec.report.study import Study, main_metric

GROUPS_SHOWN = 12
NAMES = {"user-folds": "demographics2_user_folds", "item-folds": "demographics3_item_folds"}


def group_figures(study: Study) -> Iterator[Drawing]:
    if not study.attributes:
        return
    caption = "The share of users in each group."
    yield Drawing("demographics1_users", caption, _shares(study.table("demographics")))
    for protocol, rows in study.without_dp.groupby("protocol", sort=False):
        metric = main_metric(protocol)
        if rows["attribute"].notna().any():
            yield Drawing(
                NAMES.get(protocol, f"demographics_{file_name(protocol)}"),
                f"{MEASURES[metric].label} without DP under {protocol}, with 95% intervals. "
                "A star marks a small group.",
                _accuracy(rows[rows["metric"] == metric], MEASURES[metric].label),
            )


def _shares(sizes: pd.DataFrame) -> Figure:
    """Of each dataset under the protocol that keeps most users."""
    totals = sizes.groupby(["dataset", "protocol", "attribute"])["users"].transform("sum")
    sizes = sizes[totals == totals.groupby(sizes["dataset"]).transform("max")]
    sizes = sizes.drop_duplicates(["dataset", "attribute", "value"])
    shown = {
        attribute: _largest(rows, "value")
        for attribute, rows in sizes.groupby("attribute", sort=False)
    }
    styles = looks(sizes["dataset"].unique())
    figure, [row] = _grid(1, [len(values) for values in shown.values()], 0.3 + 0.15 * len(styles))
    for axes, (attribute, values) in zip(row, shown.items(), strict=True):
        for offset, (dataset, style) in zip(_offsets(len(styles)), styles.items(), strict=True):
            own = sizes[(sizes["dataset"] == dataset) & (sizes["attribute"] == attribute)]
            shares = 100 * own.set_index("value")["share"].reindex(values).to_numpy()
            x = np.arange(len(values)) + offset
            axes.bar(x, shares, 0.8 / len(styles), color=style["color"], label=dataset)
        _label(axes, values, attribute)
    row[0].set_ylabel("Users (%)")
    add_legend(figure)
    return figure


def _accuracy(rows: pd.DataFrame, label: str) -> Figure:
    members, styles = rows.dropna(subset="member"), looks(rows["model"].unique())
    datasets, attributes = members["dataset"].unique(), members["attribute"].unique()
    widths = [
        2 + len(_largest(members[members["attribute"] == name], "group")) for name in attributes
    ]
    figure, grid = _grid(len(datasets), widths, 0.62 + 0.015 * len(styles))
    for (row, column), axes in np.ndenumerate(grid):
        own, attribute = rows[rows["dataset"] == datasets[row]], attributes[column]
        groups = _largest(own[own["attribute"] == attribute].dropna(subset="member"), "group")
        if not groups:
            axes.set_visible(False)
            continue
        order = [ALL, f"{attribute}:bucketed", *groups]
        for offset, (model, style) in zip(_offsets(len(styles)), styles.items(), strict=True):
            points = own[own["model"] == model].set_index("group").reindex(order)
            x = np.arange(len(order)) + offset
            axes.vlines(x, points["ci_low"], points["ci_high"], color=style["color"], linewidth=0.9)
            axes.plot(
                x, points["value"].to_numpy(float), linestyle="", **style | {"markersize": 3.5}
            )
        about = own.drop_duplicates("group").set_index("group").loc[groups]
        ticks = about["member"] + about["small"].map({True: "*", False: ""})
        _label(axes, ["All", "Bucketed", *ticks], attribute)
        axes.axvline(1.5, color="0.6", linewidth=0.8)
        axes.set_title(datasets[row], loc="left")
    for axes in grid[:, 0]:
        axes.set_ylabel(label)
        axes.set_ylim(bottom=0)
    add_legend(figure)
    return figure


def _largest(rows: pd.DataFrame, column: str) -> list[str]:
    """In their own order."""
    sizes = rows.groupby(column, sort=False)["users"].sum()
    return list(sizes.index[sizes.index.isin(sizes.nlargest(GROUPS_SHOWN).index)])


def _grid(n_rows: int, widths: list[int], inches_each: float) -> tuple[Figure, np.ndarray]:
    size = (1 + inches_each * sum(widths), PANEL_INCHES[1] * n_rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(
        n_rows, len(widths), squeeze=False, sharey="row", width_ratios=widths
    )


def _offsets(count: int) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * 0.8 / count


def _label(axes: Axes, ticks: list[str], attribute: str) -> None:
    slanted = {"rotation": 35, "ha": "right"} if max(map(len, ticks)) > 8 else {}
    axes.set_xticks(range(len(ticks)), ticks, **slanted)  # type: ignore[arg-type]
    axes.set_xlabel(attribute)
    axes.grid(axis="y", color="0.92")
