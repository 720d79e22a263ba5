"""Figures that neither paper has: the audit, and re-ranking's trade-off."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from noisyrec.evaluation.keys import CELL
from noisyrec.report.canvas import RULE, Drawing, add_legend, looks, panels
from noisyrec.report.labels import epsilon_label
from noisyrec.report.study import SPLIT, Study, names
from noisyrec.report.table import measure_table

# Re-rankers take turns above and below their lines, so that nearby points' labels stay apart.
LABEL_SIDES = [((-3, 4), "right"), ((3, -9), "left")]


def further_figures(study: Study) -> Iterator[Drawing]:
    if len(audit := study.table("audit")):
        caption = "The audited epsilon of each profile size, against the nominal one."
        yield Drawing("audit", caption, _audit(audit))
    if len(study.plain) < len(study.summary):
        yield Drawing(
            "reranking",
            "Recall against the gap between U_low and U_high, from the plain list through each "
            "re-ranker's weights, with 95% intervals of the gap.",
            _trade_off(measure_table("", "", study.summary, ["recall", "gap"], CELL).data),
        )


def _audit(audit: pd.DataFrame) -> Figure:
    audit = audit.assign(panel=names(audit, "mechanism", *SPLIT))
    figure, stacks = panels(audit["panel"].unique())
    for panel, [axes] in stacks.items():
        own = audit[audit["panel"] == panel]
        for profile, style in looks(own["profile"].unique()).items():
            points = own[own["profile"] == profile]
            axes.plot(points["epsilon"], points["audited_epsilon"], **style)
        ends = [0, own["epsilon"].max()]
        axes.plot(ends, ends, label="as promised", **RULE)
        axes.invert_xaxis()
        axes.set(xlabel="Nominal ε (more private →)", ylabel="Audited ε")
    add_legend(figure)
    return figure


def _trade_off(cells: pd.DataFrame) -> Figure:
    several = cells.loc[cells["mechanism"] != "none", "mechanism"].nunique() > 1
    privacy = (cells["mechanism"] + " " if several else "ε = ") + cells["epsilon"].map(
        epsilon_label
    )
    cells = cells.assign(series=names(cells, "model", *SPLIT))
    cells["panel"] = cells["series"] + ", " + privacy.where(np.isfinite(cells["epsilon"]), "no DP")
    plain = cells[cells["reranker"] == "none"]
    targets = plain[np.isinf(plain["epsilon"])].set_index("series")["gap"]
    styles = looks(cells.loc[cells["reranker"] != "none", "reranker"].unique())
    figure, stacks = panels(cells["panel"].unique())
    for panel, [axes] in stacks.items():
        own = cells[cells["panel"] == panel]
        axes.axhline(targets[own["series"].iloc[0]], label="gap without DP", **RULE)
        for (reranker, style), (offset, align) in zip(styles.items(), cycle(LABEL_SIDES)):
            points = own[own["reranker"].isin(["none", reranker])]
            x, y = points["recall"].to_numpy(), points["gap"].to_numpy()
            axes.vlines(
                x, points["gap_ci_low"], points["gap_ci_high"], color=style["color"], alpha=0.25
            )
            axes.plot(x, y, **style)
            span = np.ptp(own["recall"])
            for weight, *place in zip(points["reranker_weight"][1:], x[1:], y[1:], strict=True):
                # Beside the plain list there is no room for a label.
                if abs(place[0] - x[0]) > 0.08 * span:
                    look = {"fontsize": 7, "color": style["color"], "textcoords": "offset points"}
                    axes.annotate(f"{weight:g}", tuple(place), offset, ha=align, **look)
        axes.plot(x[0], y[0], "k*", markersize=9, label="plain list")
        axes.set(xlabel="Recall", ylabel="Gap")
        axes.locator_params(axis="x", nbins=4)
        axes.margins(x=0.12)
    add_legend(figure)
    return figure
