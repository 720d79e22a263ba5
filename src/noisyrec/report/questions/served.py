"""Which model serves each group, without DP? After Ekstrand and Pera 2017."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.keys import ALL, BUCKETED, GAP, Cell, Group, Place, at, groups_of
from noisyrec.analysis.results.study import BY_EPSILON, BY_MODEL, INTERVAL, SPLIT
from noisyrec.analysis.statistics.differences import Extremes, Figures, Interval, combined
from noisyrec.analysis.statistics.jackknife import known_mean
from noisyrec.data.groups import NA
from noisyrec.report.canvas import Drawing, file_name, looks, offsets, view
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import METRICS, Heading, judged, listed, people
from noisyrec.report.plots import rows_panel, short_label
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import ReportTable, metric_table, with_intervals, with_sizes

LEADS_NAMED, GROUPS_SHOWN = 5, 12
_EXTREMES_BY_CHANCE = (
    "but a gap between the extremes of several figures can be that large by chance"
)
_FIGURES = {"user-folds": "demographics2_user_folds", "item-folds": "demographics3_item_folds"}


def section(study: DecidedStudy) -> Section:
    rows = study.without_dp
    rows = rows[((rows["group"] == ALL) | rows["attribute"].notna()) & (rows["across"] != GAP)]
    small = f"A small group has fewer than {study.config['report']['min_group_size']} users."
    accuracy = metric_table(
        study,
        "accuracy_by_group",
        "Accuracy without DP, by group",
        rows,
        ["mrr", "mrr_1r", "recall", "ndcg", "map"],
        [*BY_MODEL, "group"],
        "MRR is one over the rank of the first held-out item, and per item (1R) that of each one. "
        "nDCG and MAP reward hits near the top. The mean of an attribute's groups weighs them "
        f"alike, and leaves out the unknown. {small}",
    )
    exhibits: list[Exhibit] = [*_accuracy_by_group(study), accuracy]
    winners = with_intervals(row for place in study.places for row in _winners(study, rows, place))
    if study.attributes and len(study.models) > 1:
        table = ReportTable(
            "best_model",
            "The best model for each group, without DP",
            "By MRR under folds, and otherwise by recall. A star marks a group whose best is not "
            f"that of all users. {small}",
            winners,
            [*SPLIT, "group"],
            {"best": Heading("Best"), "value": Heading("Value", ".4f")}
            | {"second": Heading("Second"), "lead": Heading("Lead", ".4f")}
            | {"differs": Heading("Differs")},
            shown={name: [*map(study.display, winners[name])] for name in ("best", "second")},
        )
        exhibits.append(with_sizes(table, rows))
    return Section(
        "groups",
        "Which model serves each group?",
        "All of this is without DP.",
        sentences=[one for place in study.places for one in _sentences(study, winners, place)],
        exhibits=exhibits,
        more=[_group_shares(study), _tests(study)],
        more_title="Who the users are, and tests between groups",
        finding="Best model by group" if study.private.empty else "",
    )


def _by_model(study: DecidedStudy, place: Place) -> dict[str, Figures]:
    """Return each model's accuracy for every group, with the best model of all users first."""
    found = {}
    for setting in study.best_first(place):
        figures = study.comparisons[place].mean(setting, main_metric(place[1]))
        for name in study.attributes:
            own = (group for group in figures if group.attribute == name and group.member != NA)
            if known := [figures[group] for group in own]:
                figures[Group.over(name, BUCKETED)] = combined(known, known_mean)
        found[setting.model] = figures
    return found


def _winners(study: DecidedStudy, rows: pd.DataFrame, place: Place) -> Iterator[dict[str, Any]]:
    """Yield each group's best model. Where the best of all users ties for the lead, it is that."""
    figures = _by_model(study, place)
    overall = next(iter(figures))
    for group in dict.fromkeys(groups_of(at(rows, place))):
        best, *others = sorted(figures, key=lambda model: -figures[model][group].samples[0])
        own = figures[best][group]
        lead = (own - figures[others[0]][group]).interval if others else Interval()
        clearly = (own - figures[overall][group]).interval.excludes_zero
        yield (
            dict(zip(SPLIT, place, strict=True))
            | group._asdict()
            | {"best": best, "value": own.samples[0], "second": next(iter(others), "")}
            | {"lead": lead, "differs": "*" * (best != overall), "clearly": clearly}
        )


def _sentences(study: DecidedStudy, winners: pd.DataFrame, place: Place) -> Iterator[str]:
    winners, name, metric = at(winners, place), study.places[place], main_metric(place[1])
    model, comparisons = winners["best"].iloc[0], study.comparisons[place]
    figures = comparisons.mean(Cell(*place, model), metric)
    model = study.display(model)
    of_attributes = {group: figure for group, figure in figures.items() if group.attribute}
    if kinds := [own for _, own in comparisons.by_kind(of_attributes)]:
        widest = max((Extremes.of(own, len(kinds)) for own in kinds), key=lambda one: one.gap.value)
        low, high = (
            f"{figures[one].samples[0]:.4f} for {people(one)}"
            for one in (widest.lowest, widest.highest)
        )
        verdict = "which is beyond chance" if widest.beyond_chance else _EXTREMES_BY_CHANCE
        yield (
            f"On {name}, {model}'s {METRICS[metric].label} runs from {low} to {high}. The gap is "
            f"{judged(widest.gap, '.4f', rise=verdict)}."
        )
    members = winners.dropna(subset="member")
    if members["second"].ne("").any():
        others = members[(members["differs"] != "") & (members["member"] != NA)]
        leads = zip(others["best"], groups_of(others), others["clearly"], strict=True)
        clear = [f"{study.display(best)} for {people(one)}" for best, one, holds in leads if holds]
        rest = "and no other leads it in any group"
        if len(clear) > LEADS_NAMED:
            clear[LEADS_NAMED:] = [f"{len(clear) - LEADS_NAMED} more"]
        if clear:
            rest = f"but another leads it, beyond the interval of the difference: {listed(clear)}"
        elif len(others):
            rest = f"and where another leads ({len(others)} of the groups), that may be chance"
        yield f"On {name}, {model} has the highest {METRICS[metric].label} over all users, {rest}."


def _tests(study: DecidedStudy) -> ReportTable:
    tests = study.table("significance").query("test == 'kruskal-wallis' and reranker == 'none'")
    main = tests["metric"] == tests["protocol"].map(main_metric)
    tests = tests[main | (tests["metric"] == "delta_recall_pct")]
    return ReportTable(
        "group_tests",
        "Kruskal-Wallis tests of whether an attribute's groups differ",
        "They leave out the unknown, and take the seeds as given. ΔRecall is each user's own "
        f"change.{study.caveat}",
        tests,
        [*BY_EPSILON, "attribute", "metric"],
        {
            "statistic": Heading("H", ".2f"),
            "p_value": Heading("p", ".2g"),
            "p_holm": Heading("p, Holm", ".2g"),
        },
        shown={"metric": [METRICS[name].label for name in tests["metric"]]},
    )


def _group_shares(study: DecidedStudy) -> Drawing:
    """Draw each group's share of a dataset's users, under the protocol that keeps most users."""
    sizes = study.table("demographics")
    totals = sizes.groupby([*SPLIT, "attribute"])["users"].transform("sum")
    sizes = sizes[totals == totals.groupby(sizes["dataset"]).transform("max")]
    sizes = sizes.drop_duplicates(["dataset", "attribute", "value"])
    drawing = Drawing("demographics1_users", "The share of users in each group.")
    datasets = looks(sizes["dataset"].unique())
    for attribute, rows in drawing.fitting(sizes.groupby("attribute", sort=False)):
        values = _largest(rows, "value")
        axes = rows_panel(drawing, attribute, [*map(short_label, values)], len(datasets))
        for offset, (dataset, look) in zip(offsets(len(datasets)), datasets.items(), strict=True):
            shares = rows[rows["dataset"] == dataset].set_index("value")["share"].reindex(values)
            drawing.key(study.display(dataset), {"color": look["color"], "linewidth": 5})
            y = np.arange(len(values)) + offset
            axes.barh(y, 100 * shares.to_numpy(), 0.7 / len(datasets), color=look["color"])
        axes.set_xlabel("Users (%)")
    return drawing


def _accuracy_by_group(study: DecidedStudy) -> Iterator[Drawing]:
    """Yield a figure for each protocol, with a row for each group, as in the paper."""
    models = looks(study.models)
    for protocol, rows in study.without_dp.groupby("protocol", sort=False):
        metric = main_metric(protocol)
        label, rows = METRICS[metric].label, rows[rows["metric"] == metric]
        drawing = Drawing(
            _FIGURES.get(protocol, f"demographics_{file_name(protocol)}"),
            f"{label} without DP under {protocol}, for up to {GROUPS_SHOWN} groups, with 95% "
            "intervals, cut at the frame. A star marks a small group.",
        )
        cases = rows.dropna(subset="member").groupby(["dataset", "attribute"], sort=False)
        for (dataset, attribute), members in drawing.fitting(cases):
            largest = members["group"].isin(_largest(members, "group"))
            members = members[largest].drop_duplicates("group")
            order = [ALL, Group.over(attribute, BUCKETED).group, *members["group"]]
            names = map(short_label, members["member"], members["small"])
            own = rows[(rows["dataset"] == dataset) & rows["group"].isin(order)]
            own = own[own["attribute"].fillna(attribute) == attribute]
            shown, title = own["model"].unique(), f"{study.display(dataset)}, by {attribute}"
            axes = rows_panel(drawing, title, ["all users", "mean of groups", *names], len(shown))
            for offset, model in zip(offsets(len(shown)), shown, strict=True):
                points = own[own["model"] == model].set_index("group").reindex(order)
                x, low, high = points[INTERVAL].to_numpy(float).T
                y, look = np.arange(len(order)) + offset, models[model] | {"linestyle": ""}
                axes.hlines(y, low, high, color=look["color"], linewidth=0.9)
                axes.plot(x, y, **drawing.key(study.display(model), look | {"markersize": 3.5}))
            axes.axhline(1.5, color="0.6", linewidth=0.8)
            axes.set(xlabel=label, xlim=(0, view(own[INTERVAL].to_numpy(float), 0)[1]))
        yield drawing


def _largest(rows: pd.DataFrame, column: str) -> list[str]:
    """Return the largest groups, in the order that the table has them."""
    sizes = rows.groupby(column, sort=False)["users"].sum()
    return list(sizes.index[sizes.index.isin(sizes.nlargest(GROUPS_SHOWN).index)])
