"""Figures against epsilon, with 95% bands. The first two are those of Müllner et al. 2024."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisyrec.data.groups import NA
from noisyrec.evaluation.keys import ALL, GAP
from noisyrec.report.canvas import RULE, Drawing, add_legend, file_name, looks, panels
from noisyrec.report.labels import MEASURES, epsilon_label
from noisyrec.report.privacy_tables import floor_rows
from noisyrec.report.study import SERIES, SPLIT, Study, names, of

GROUPS_SHOWN = 8
BANDS = "Bands are 95% intervals."


def epsilon_figures(study: Study) -> Iterator[Drawing]:
    if study.private.empty:
        return
    everyone = study.private[study.private["group"] == ALL]
    audited = of(everyone, "audited_epsilon")[[*SERIES, "epsilon", "value"]]
    if study.config["report"]["epsilon_axis"] == "nominal":
        audited = audited[:0]

    def by_model(metrics: Sequence[str], rows: pd.DataFrame = everyone) -> Figure:
        rows = rows.assign(panel=names(rows, *SPLIT), line=names(rows, "model", "mechanism"))
        return against_epsilon(rows, metrics, audited)

    yield Drawing(
        "figure1_recall", f"Users' mean change in Recall. {BANDS}", by_model(["delta_recall_pct"])
    )
    yield Drawing(
        "figure2_popularity",
        f"The change in the popularity of what is recommended. {BANDS}",
        by_model(["delta_arp_pct", "delta_poplift_pct"]),
    )
    with_baselines = study.with_baselines(everyone).query("group == @ALL")
    yield Drawing(
        "recall",
        f"Recall, and the change of its mean. {BANDS}",
        by_model(["recall", "delta_mean_recall_pct"], with_baselines),
    )
    floor = floor_rows(study).query("group == @ALL").drop(columns="mechanism")
    floor = everyone[SERIES].drop_duplicates().merge(floor)
    meaning = "At no DP, one seed against another. " if len(floor) else ""
    yield Drawing(
        "impacted_users",
        f"How lists differ from those without DP. {meaning}{BANDS}",
        by_model(["impacted_pct", "jaccard"], pd.concat([floor, everyone])),
    )
    for attribute in study.attributes:
        if len(rows := _groups(study, attribute)):
            yield Drawing(
                f"who_pays_{file_name(attribute)}",
                f"What DP costs each group by {attribute}, without NA and small groups. The gap is "
                f"the largest figure minus the smallest. {BANDS}",
                against_epsilon(rows, ["delta_recall_pct", "poplift"], audited),
            )


def _groups(study: Study, attribute: str) -> pd.DataFrame:
    rows = study.with_baselines(study.private)
    rows = rows[(rows["attribute"] == attribute) & ~rows["small"]]
    members = rows[rows["member"].notna() & (rows["member"] != NA)]
    largest = members.groupby("group")["users"].max().nlargest(GROUPS_SHOWN).index
    rows = rows[rows["group"].isin([*largest, f"{attribute}:{GAP}"])]
    if rows.empty:
        return rows
    return rows.assign(panel=names(rows, "model", *SPLIT, "mechanism"), line=rows["group"])


def against_epsilon(rows: pd.DataFrame, metrics: Sequence[str], audited: pd.DataFrame) -> Figure:
    """A stack of `metrics` per `panel`, with a curve per `line`. Privacy grows to the right.

    Nominal epsilons are evenly spaced, as in the paper. `audited` ones, if given, are to scale.
    """
    rows = rows[rows["metric"].isin(metrics)]
    epsilons = sorted(rows["epsilon"].unique(), reverse=True)
    if audited.empty:
        rows = rows.assign(x=rows["epsilon"].map(epsilons.index))
    else:
        rows = rows.merge(audited.rename(columns={"value": "x"}), how="left")
    styles = looks(rows["line"].unique())
    figure, stacks = panels(rows["panel"].unique(), len(metrics))
    for panel, stack in stacks.items():
        for metric, axes in zip(metrics, stack, strict=True):
            shown = rows[(rows["metric"] == metric) & (rows["panel"] == panel)]
            for line, points in shown.groupby("line", sort=False):
                _draw(axes, points, styles[line], opacity=min(0.13, 0.4 / len(styles)))
            if metric.startswith("delta"):
                axes.axhline(0, **RULE)
            axes.set_ylabel(MEASURES[metric].label)
            if audited.empty:
                axes.set_xticks(range(len(epsilons)), map(epsilon_label, epsilons))
                axes.set_xlim(-0.3, len(epsilons) - 0.7)
            else:
                axes.set_xlim(audited["value"].max() + 0.3, audited["value"].min() - 0.3)
            if axes is stack[-1] or len(stacks) == 1:
                axes.set_xlabel(f"{'ε' if audited.empty else 'Audited ε'} (more private →)")
    add_legend(figure)
    return figure


def _draw(axes: Axes, points: pd.DataFrame, style: dict[str, Any], opacity: float) -> None:
    # On the audited axis, no DP has no place, so its value is a rule.
    for value in points.loc[points["x"].isna(), "value"]:
        axes.axhline(value, color=style["color"], linewidth=0.8, linestyle=":")
    points = points.dropna(subset="x").sort_values("x")
    x, low, high = (points[name].to_numpy(float) for name in ("x", "ci_low", "ci_high"))
    if (points["across"] == GAP).any():
        style = style | {"color": "0.35", "marker": "x", "linestyle": "--"}
    axes.plot(x, points["value"].to_numpy(), **style)
    if len(x) == 1:
        x, low, high = x + np.array([-0.04, 0.04]), low.repeat(2), high.repeat(2)
    axes.fill_between(x, low, high, color=style["color"], alpha=opacity, linewidth=0)
