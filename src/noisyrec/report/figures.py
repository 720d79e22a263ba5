"""Figures 1 and 2 of Müllner et al. 2024: change against epsilon, a panel per dataset."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from noisyrec.evaluation.summary import ALL
from noisyrec.report.labels import MEASURES, epsilon_label

FIGURES = {
    "figure1_recall": ["delta_recall_pct"],
    "figure2_popularity": ["delta_arp_pct", "delta_poplift_pct"],
}
# Okabe and Ito's colours, which colour-blind readers can tell apart; markers survive grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv"
PANEL_INCHES = (3.4, 2.5)
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A dataset's name may hold a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


def write_figures(summary: pd.DataFrame, folder: Path) -> None:
    """A study without DP has no figures."""
    private = summary[np.isfinite(summary["epsilon"]) & (summary["group"] == ALL)]
    if private.empty:
        return
    with mpl.rc_context(STYLE):
        for name, metrics in FIGURES.items():
            figure = change_figure(private, metrics)
            figure.savefig(folder / f"{name}.png", dpi=300, bbox_inches="tight")
            figure.savefig(
                folder / f"{name}.pdf", bbox_inches="tight", metadata={"CreationDate": None}
            )


def change_figure(private: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """Epsilons are evenly spaced and fall to the right, as in the paper."""
    rows = private.assign(
        panel=_names(private, "dataset", "protocol"), line=_names(private, "model", "mechanism")
    )
    panels, epsilons = rows["panel"].unique(), sorted(rows["epsilon"].unique(), reverse=True)
    looks = list(zip(rows["line"].unique(), cycle(COLOURS), cycle(MARKERS)))
    size = (PANEL_INCHES[0] * len(panels), PANEL_INCHES[1] * len(metrics))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(metrics), len(panels), sharex=True, squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        shown = rows[(rows["metric"] == metrics[row]) & (rows["panel"] == panels[column])]
        axes.axhline(0, color="0.45", linewidth=0.8, linestyle="--")
        axes.grid(axis="y", color="0.92")
        for name, colour, marker in looks:
            values = shown[shown["line"] == name].set_index("epsilon")["value"].reindex(epsilons)
            axes.plot(values.to_numpy(), color=colour, marker=marker, markersize=4.5, label=name)
        axes.set_xticks(range(len(epsilons)), map(epsilon_label, epsilons))
        axes.set_title(panels[column] if row == 0 else "")
        axes.set_ylabel(MEASURES[metrics[row]].label if column == 0 else "")
        axes.set_xlabel("ε (more private →)" if row == len(metrics) - 1 else "")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="upper center",
        bbox_to_anchor=(0.54, 0),
        ncols=3 * len(panels),
        frameon=False,
        columnspacing=1.2,
    )
    return figure


def _names(rows: pd.DataFrame, main: str, detail: str) -> pd.Series:
    return rows[main] + ", " + rows[detail] if rows[detail].nunique() > 1 else rows[main]
