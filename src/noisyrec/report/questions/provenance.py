"""How was this made, and does it agree with itself and with the paper?"""

from collections.abc import Iterator

import pandas as pd

from noisyrec.analysis.results.cell import RUN, cells_of
from noisyrec.analysis.results.group import HIGH, LOW
from noisyrec.analysis.results.study import SPLIT, Study
from noisyrec.analysis.statistics.outliers import outlying_runs
from noisyrec.report.choice import Choices
from noisyrec.report.labels import MEASURES, listed
from noisyrec.report.published import published
from noisyrec.report.questions.affected import floor_rows
from noisyrec.report.section import Section
from noisyrec.report.table import Heading, ReportTable

RUNS_NAMED = 4
_NOUNS = {"recall": "recall", "arp": "the lists' average popularity"}


def section(study: Study, choices: Choices) -> Section:
    versions = study.provenance["versions"].items()
    libraries = ", ".join(f"{package} {' and '.join(found)}" for package, found in versions)
    return Section(
        "provenance",
        "How was this made?",
        f"Results format {study.provenance['format_version']}, computed with {libraries}.",
        exhibits=[_outliers(study), _hyperparameters(study), _beside_published(study)],
    )


def warnings(study: Study) -> Iterator[str]:
    """Names the runs that lie farthest from their other seeds. The table has the rest."""
    rows = _outliers(study).data
    rows = rows.assign(pct=100 * (rows["value"] / rows["median"] - 1))
    rows = rows.sort_values("pct", key=abs, ascending=False, kind="stable").drop_duplicates(RUN)
    named = [
        f"seed {row.seed} of {study.shown(setting)} on {study.places[setting.place]} "
        f"({_NOUNS[row.metric]} {row.pct:+.0f}%)"
        for setting, row in zip(cells_of(rows), rows.itertuples(), strict=True)
    ]
    if len(named) > RUNS_NAMED:
        named[RUNS_NAMED - 1 :] = [f"{len(named) - RUNS_NAMED + 1} more, listed at the end"]
    if named:
        yield f"Some runs lie far from the median of their seeds: {listed(named)}."


def _outliers(study: Study) -> ReportTable:
    rows = outlying_runs(study.table("per_seed"))
    return ReportTable(
        "outlying_runs",
        "Runs that lie far from their other seeds",
        "They stay in every mean. Of two seeds that lie far apart, both are listed.",
        rows,
        [*SPLIT, "model", "mechanism", "epsilon", "seed"],
        {"metric": Heading("Measure"), "value": Heading("Value", ".4f")}
        | {"median": Heading("Median of the seeds", ".4f")},
        shown={"metric": [_NOUNS[name] for name in rows["metric"]]},
    )


def _hyperparameters(study: Study) -> ReportTable:
    settings = study.table("hyperparameters")
    columns, note = {"value": Heading("Value")}, "They are the same at every ε"
    if (settings["set_by"] != "config").any():
        columns["set_by"] = Heading("Set by")
        note += " unless each run chooses. Tuning and runs choose by validation Recall@10"
    if any(given.budget for given in study.guarantees.values()):
        note += "; under central DP, a run chooses by a rule that reads only what it released"
    keys = [*SPLIT, "model", "hyperparameter"]
    return ReportTable(
        "table2_hyperparameters", "Hyperparameters", f"{note}.", settings, keys, columns
    )


def _beside_published(study: Study) -> ReportTable:
    """Without rows, unless the study follows the paper's rules."""
    measures = pd.DataFrame(MEASURES.values())
    by_taste = measures["group"].isin([LOW, HIGH])
    measures["measure"] = measures["label"].mask(by_taste, "PopLift " + measures["group"])
    ours = study.plain.rename(
        columns={"value": "ours", "ci_low": "ours_ci_low", "ci_high": "ours_ci_high"}
    )
    floor = floor_rows(study)[[*SPLIT, "model", "group", "metric", "value"]]
    both = (
        ours[["dataset", "model"]]
        .drop_duplicates()
        .merge(measures, how="cross")
        .merge(ours.assign(twin=[study.published_as.get(one, one) for one in ours["model"]]))
        .merge(published().rename(columns={"model": "twin"}))
        .merge(floor.rename(columns={"value": "floor"}), how="left")
    )
    if (study.config["k"], study.config["mask"]) != (10, "perturbed"):
        both = both[:0]
    return ReportTable(
        "published",
        "This study beside Müllner et al. 2024",
        "Their figures are means of 5 seeds under the paper's own settings and its mechanism, "
        f"one-bit. The floor is what retraining alone gives. {study.basis}",
        both.assign(difference=both["ours"] - both["published"]),
        ["dataset", "model", "measure", "epsilon"],
        {
            name: Heading(name.capitalize(), "style")
            for name in ("ours", "published", "difference", "floor")
        },
        shown={"measure": both["label"]},
    )
