"""Figures with a row for each group of an attribute, as in Ekstrand and Pera 2017."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.group import ALL, BUCKETED, Group
from noisyrec.analysis.results.study import INTERVAL, Study
from noisyrec.data.groups import NA
from noisyrec.report.canvas import Drawing, file_name, looks, offsets, view
from noisyrec.report.labels import METRICS

GROUPS_SHOWN, LABEL_LENGTH = 12, 18
NAMES = {"user-folds": "demographics2_user_folds", "item-folds": "demographics3_item_folds"}


def group_shares(study: Study) -> Drawing:
    """Draw each group's share of a dataset's users, under the protocol that keeps most users."""
    sizes = study.table("demographics")
    totals = sizes.groupby(["dataset", "protocol", "attribute"])["users"].transform("sum")
    sizes = sizes[totals == totals.groupby(sizes["dataset"]).transform("max")]
    sizes = sizes.drop_duplicates(["dataset", "attribute", "value"])
    drawing = Drawing("demographics1_users", "The share of users in each group.")
    datasets = looks(sizes["dataset"].unique())
    for attribute, rows in drawing.fitting(sizes.groupby("attribute", sort=False)):
        values = _largest(rows, "value")
        axes = rows_panel(drawing, attribute, [*map(short_label, values)], len(datasets))
        for offset, (dataset, look) in zip(offsets(len(datasets)), datasets.items(), strict=True):
            shares = rows[rows["dataset"] == dataset].set_index("value")["share"].reindex(values)
            colour = drawing.key(study.display(dataset), {"color": look["color"], "linewidth": 5})[
                "color"
            ]
            y = np.arange(len(values)) + offset
            axes.barh(y, 100 * shares.to_numpy(), 0.7 / len(datasets), color=colour)
        axes.set_xlabel("Users (%)")
    return drawing


def accuracy_by_group(study: Study) -> Iterator[Drawing]:
    models = looks(study.models)
    for protocol, rows in study.without_dp.groupby("protocol", sort=False):
        metric = main_metric(protocol)
        rows = rows[rows["metric"] == metric]
        drawing = Drawing(
            NAMES.get(protocol, f"demographics_{file_name(protocol)}"),
            f"{METRICS[metric].label} without DP under {protocol}, for up to {GROUPS_SHOWN} "
            "groups, with 95% intervals, cut at the frame. A star marks a small group.",
        )
        cases = rows.dropna(subset="member").groupby(["dataset", "attribute"], sort=False)
        for (dataset, attribute), members in drawing.fitting(cases):
            own = rows[rows["dataset"] == dataset]
            own = own[(own["attribute"] == attribute) | (own["group"] == ALL)]
            about = (
                members.drop_duplicates("group").set_index("group").loc[_largest(members, "group")]
            )
            order = [ALL, Group.over(attribute, BUCKETED).group, *about.index]
            labels = [
                "all users",
                "mean of groups",
                *map(short_label, about["member"], about["small"]),
            ]
            shown = own["model"].unique()
            axes = rows_panel(
                drawing, f"{study.display(dataset)}, by {attribute}", labels, len(shown)
            )
            for offset, model in zip(offsets(len(shown)), shown, strict=True):
                points = own[own["model"] == model].set_index("group").reindex(order)
                x, low, high = points[INTERVAL].to_numpy(float).T
                y, look = np.arange(len(order)) + offset, models[model] | {"linestyle": ""}
                axes.hlines(y, low, high, color=look["color"], linewidth=0.9)
                axes.plot(x, y, **drawing.key(study.display(model), look | {"markersize": 3.5}))
            axes.axhline(1.5, color="0.6", linewidth=0.8)
            figures = own.loc[own["group"].isin(order), INTERVAL].to_numpy(float)
            _, most = view(*np.vstack([figures, (0, 0, 0)]).T)
            axes.set(xlabel=METRICS[metric].label, xlim=(0, most))
        yield drawing


def _largest(rows: pd.DataFrame, column: str) -> list[str]:
    """Return the largest groups, in the order that the table has them."""
    sizes = rows.groupby(column, sort=False)["users"].sum()
    return list(sizes.index[sizes.index.isin(sizes.nlargest(GROUPS_SHOWN).index)])


def short_label(value: str, small: bool = False) -> str:
    text = "unknown" if value == NA else value
    return textwrap.fill(text, LABEL_LENGTH, max_lines=2, placeholder="…") + ("*" if small else "")


def rows_panel(
    drawing: Drawing, title: str, labels: list[str], per_row: int, about: Cell | None = None
) -> Axes:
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
