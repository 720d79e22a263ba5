"""Which model serves each group, without DP? After Ekstrand and Pera 2017."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.cell import Cell, Place
from noisyrec.analysis.results.group import ALL, BUCKETED, GAP, GROUP, Group
from noisyrec.analysis.results.study import BY_EPSILON, BY_MODEL, SPLIT, at, of
from noisyrec.analysis.statistics.comparisons import Figures
from noisyrec.analysis.statistics.differences import Extremes, Interval, combined
from noisyrec.analysis.statistics.jackknife import known_mean
from noisyrec.data.groups import NA
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.group_plots import accuracy_by_group, group_shares
from noisyrec.report.labels import METRICS, Heading, gap_verdict, listed, people, with_ends
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import ReportTable, interval_columns, metric_table, with_sizes

LEADS_NAMED = 5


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
    exhibits: list[Exhibit] = [*accuracy_by_group(study), accuracy]
    winners = pd.DataFrame(row for place in study.places for row in _winners(study, rows, place))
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
        more=[group_shares(study), _tests(study)],
        more_title="Who the users are, and tests between groups",
        finding="Best model by group" if study.private.empty else "",
    )


def _by_model(study: DecidedStudy, place: Place) -> dict[str, Figures]:
    """Return each model's accuracy for every group, with the best model of all users first."""
    metric, found = main_metric(place[1]), {}
    ranked = of(at(study.without_dp, place), metric).sort_values(
        "value", ascending=False, kind="stable"
    )
    for model in ranked["model"]:
        figures = found[model] = study.comparisons[place].mean(Cell(*place, model), metric)
        for name in study.attributes:
            known = [
                one
                for group, one in figures.items()
                if group.attribute == name and group.member != NA
            ]
            if known:
                figures[Group.over(name, BUCKETED)] = combined(known, known_mean)
    return found


def _winners(study: DecidedStudy, rows: pd.DataFrame, place: Place) -> Iterator[dict[str, Any]]:
    """Yield each group's best model. Where the best of all users ties for the lead, it is that."""
    figures = _by_model(study, place)
    overall = next(iter(figures))
    for group in map(Group.in_row, at(rows, place)[GROUP].drop_duplicates().to_dict("records")):
        best, *others = sorted(figures, key=lambda model: -figures[model][group].samples[0])
        own = figures[best][group]
        lead = (own - figures[others[0]][group]).interval if others else Interval()
        over_overall = (own - figures[overall][group]).interval
        yield (
            dict(zip(SPLIT, place, strict=True))
            | group._asdict()
            | {"best": best, "value": own.samples[0], "second": next(iter(others), "")}
            | interval_columns("lead", lead)
            | {"differs": "*" if best != overall else "", "clearly": over_overall.excludes_zero}
        )


def _sentences(study: DecidedStudy, winners: pd.DataFrame, place: Place) -> Iterator[str]:
    winners, name, metric = at(winners, place), study.places[place], main_metric(place[1])
    model, comparisons = winners["best"].iloc[0], study.comparisons[place]
    figures = comparisons.mean(Cell(*place, model), metric)
    model = study.display(model)
    of_attributes = {group: figure for group, figure in figures.items() if group.attribute}
    if kinds := [Extremes.of(own) for _, own in comparisons.by_kind(of_attributes)]:
        widest = max(kinds, key=lambda found: found.gap.value)
        low, high = (
            f"{figures[one].samples[0]:.4f} for {people(one)}"
            for one in (widest.lowest, widest.highest)
        )
        yield (
            f"On {name}, {model}'s {METRICS[metric].label} runs from {low} to {high}. The gap is "
            f"{with_ends(widest.gap, '.4f')}, {gap_verdict(widest.gap, widest.beyond_chance)}."
        )
    if winners["second"].ne("").any() and winners["member"].notna().any():
        others = winners[
            (winners["differs"] != "") & winners["member"].notna() & (winners["member"] != NA)
        ]
        clear = [
            f"{study.display(row['best'])} for {people(Group.in_row(row))}"
            for row in others[others["clearly"]].to_dict("records")
        ]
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
