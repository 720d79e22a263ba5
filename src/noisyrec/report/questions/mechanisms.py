"""Which mechanism does better, with one model and at one epsilon?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.metrics.lengths import at_each_length
from noisyrec.analysis.results.keys import ALL, CELL, GAP, Cell, cells_of
from noisyrec.analysis.results.study import BY_EPSILON, BY_MODEL
from noisyrec.analysis.statistics.contrasts import LEVEL
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import epsilon_label, listed, metric_label
from noisyrec.report.plots import against_epsilon
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, metric_table

PAIRS_NAMED = 6
_TEST = f"at p < {LEVEL:g}, paired by user and seed and corrected for all of the study's contrasts"


def section(study: DecidedStudy) -> Section | None:
    rows = study.private[~study.private["mechanism"].isin(study.forecasts)]
    rows = rows[rows.groupby(BY_MODEL)["mechanism"].transform("nunique") > 1]
    if rows.empty:
        return None
    pairs = study.table("contrasts").query("reranker == 'none'")
    pairs = pairs.assign(holds=pairs["p_value"] < LEVEL)
    main = list(dict.fromkeys(rows["protocol"].map(main_metric)))
    accuracy = [*main, *filter({*rows["metric"]}.__contains__, ["recall_new", "ndcg"])]
    metrics = at_each_length(accuracy, study.lengths)
    metrics += ["mean_poplift", "mean_gap", *study.config.get("metrics", ())]
    drawn, of_all = [*main, "mean_poplift"], pairs[pairs["group"] == ALL]
    caption, curves = f"The mechanisms, for each model.{study.caveat}", study.with_baselines(rows)
    return Section(
        "mechanisms",
        "How do the mechanisms compare?",
        f"Each two are compared with one model, at one ε. A difference holds {_TEST}."
        + study.caveat,
        sentences=[*_sentences(study, of_all), *_unsteady_choices(study, rows)],
        exhibits=[against_epsilon(study, "mechanisms", caption, curves, drawn, "mechanism")],
        more=[
            _side_by_side(study, rows, of_all, metrics),
            _differences(study, of_all, metrics),
            _differences(study, pairs[pairs["across"] != GAP], drawn, by_group=True),
        ],
        more_title="The differences, and which of them hold",
        finding="Mechanisms",
    )


def _side_by_side(
    study: DecidedStudy, rows: pd.DataFrame, pairs: pd.DataFrame, metrics: Sequence[str]
) -> ReportTable:
    """Return the table that a paper prints: each mechanism's figures, tested against the first."""
    points = [*BY_MODEL, "epsilon"]
    rows = pairs[points].drop_duplicates().merge(rows)
    firsts = rows.drop_duplicates(points)[BY_EPSILON].rename(columns={"mechanism": "other"})
    tests = pairs.merge(firsts)[[*BY_EPSILON, "group", "metric", "holds", "p_value"]]
    rows = rows[BY_MODEL].drop_duplicates().merge(pd.concat([study.without_dp, rows]))
    rows = rows.merge(tests, how="left").fillna({"holds": False})
    note = f"A star marks a difference from the first mechanism at that ε which holds {_TEST}."
    title = "The mechanisms side by side"
    return metric_table(study, "mechanisms", title, rows, metrics, note=note + _untested(study))


def _differences(
    study: DecidedStudy, pairs: pd.DataFrame, metrics: Sequence[str], by_group: bool = False
) -> ReportTable:
    table = metric_table(
        study,
        "contrasts" + "_by_group" * by_group,
        "Differences between mechanisms" + ", by group" * by_group,
        pairs.rename(columns={"difference": "value"}),
        metrics,
        [*BY_EPSILON, "other"] + ["group"] * by_group,
        "Each is the mechanism's figure minus that of the one that it is set against. A star marks "
        f"a difference that holds {_TEST}; the intervals are not corrected.{_untested(study)}"
        + " Small groups are not tested."
        * by_group,
    )
    against = [f"against {study.display(name)}" for name in table.data["other"]]
    return replace(table, shown={"other": against})


def _untested(study: DecidedStudy) -> str:
    return " A test takes two seeds or more." if len(study.config["seeds"]) == 1 else ""


def _sentences(study: DecidedStudy, pairs: pd.DataFrame) -> Iterator[str]:
    pairs = pairs[pairs["metric"] == pairs["protocol"].map(main_metric)]
    if pairs.empty:
        yield "No two mechanisms ran with one model at the same ε, so none was tested."
    cases = list(pairs.groupby([*BY_MODEL, "mechanism", "other"], sort=False))
    for (dataset, protocol, *names), rows in cases[:PAIRS_NAMED]:
        model, mechanism, other = map(study.display, names)
        yield (
            f"On {study.places[dataset, protocol]} with {model}, "
            f"{metric_label(study, main_metric(protocol))} under {mechanism}, set against {other}, "
            f"{'; it '.join(_findings(rows))}."
        )
    if more := cases[PAIRS_NAMED:]:
        yield f"The table of differences has {len(more)} more pairs."
    if ((pairs["ci_low"] * pairs["ci_high"] > 0) & (pairs["p_value"] >= LEVEL)).any():
        yield "Some of these would hold if each were tested alone. More seeds can settle them."


def _unsteady_choices(study: DecidedStudy, rows: pd.DataFrame) -> Iterator[str]:
    """Name the models whose seeds chose different settings on validation rows."""
    local = (one for one in cells_of(rows) if not study.guarantee(one).budget)
    runs = study.table("runs").reindex(columns=[*CELL, "fold", "chosen"])
    choices = runs.groupby([*CELL, "fold"])["chosen"].nunique()
    unsteady = {Cell(*keys[:-1]) for keys in choices.index[choices > 1]}
    for model in dict.fromkeys(one.model for one in local if one in unsteady):
        yield (
            f"{study.display(model)} chose different settings on different seeds, which widens "
            "the intervals. `runs.csv` has its choices, and `hyperparameters` can fix them."
        )


def _findings(rows: pd.DataFrame) -> Iterator[str]:
    """Say at which epsilons one mechanism of a pair is ahead, by how much, and where neither is."""
    rows = rows.sort_values("epsilon", ascending=False)
    kinds = {
        "is higher": rows["holds"] & (rows["difference"] > 0),
        "is lower": rows["holds"] & (rows["difference"] < 0),
        "differs by what may be chance": ~rows["holds"] & rows["p_value"].notna(),
        "was not tested, for want of seeds or users,": rows["p_value"].isna(),
    }
    for words, chosen in kinds.items():
        if chosen.any():
            points = zip(rows["epsilon"][chosen], rows["difference"][chosen], strict=True)
            each = [f"{epsilon_label(epsilon)} ({change:+z.4f})" for epsilon, change in points]
            yield f"{words} at ε = {listed(each)}"
