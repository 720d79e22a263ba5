"""What do the metrics and the lengths of list that the study's config adds show?"""

from collections.abc import Iterator, Sequence

from noisyrec.analysis.metrics.lengths import at_each_length
from noisyrec.analysis.results.keys import CELL, Cell
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import gain_or_loss, judged, metric_label
from noisyrec.report.plots import against_epsilon
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import ReportTable, metric_table

_BY_LENGTH = {
    "accuracy": ("Accuracy", ["recall", "ndcg", "map", "delta_mean_recall_pct"]),
    "popularity": ("Popularity bias", ["arp", "mean_poplift", "mean_gap", "coverage"]),
}


def section(study: DecidedStudy) -> Section | None:
    exhibits: list[Exhibit] = []
    if names := study.config.get("metrics"):
        title, measures = "The study's extra metrics", [*names, *(f"delta_mean_{n}" for n in names)]
        rows = study.with_baselines(study.private)
        exhibits += [
            against_epsilon(study, "extra_metrics", f"{title}.", rows, names),
            _table(study, "extra_metrics", title, measures),
            _table(study, "extra_metrics_by_group", f"{title}, by group", measures, "group"),
        ]
    for name, (title, measures) in _BY_LENGTH.items() if study.lengths[1:] else ():
        exhibits.append(_table(study, f"{name}_by_length", f"{title} at each length", measures))
    question = "What do the extra metrics show?"
    return Section("metrics", question, answer=_answer, exhibits=exhibits) if exhibits else None


def _table(
    study: DecidedStudy, name: str, title: str, metrics: Sequence[str], *by: str
) -> ReportTable:
    """Return a table with a column for each metric that was measured, at each length."""
    measured, note = set(study.summary["metric"].unique()), ""
    wanted = [key for key in at_each_length(metrics, study.lengths) if key in measured]
    if any(key.startswith("delta") for key in wanted):
        note = "A change is from the same model's plain list without DP."
    return metric_table(study, name, title, study.summary, wanted, [*CELL, *by], note)


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    for name in at_each_length(study.config.get("metrics", ()), study.lengths):
        if (change := study.figure(setting, f"delta_mean_{name}")).known:
            before, after = (study.figure(one, name).value for one in (setting.baseline, setting))
            yield (
                f"The mean of {metric_label(study, name)} goes from {before:.4g} to {after:.4g}, a "
                f"change of {judged(change, '+.3g')}."
            )
    for k in study.lengths[1:]:
        if (change := study.figure(setting, f"delta_mean_recall_pct@{k}")).known:
            yield f"With lists of {k}, mean recall changes by {gain_or_loss(change)}."
