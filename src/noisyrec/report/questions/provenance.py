"""How was this made, and does it agree with itself and with the paper?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import ALL, CELL, RUN, cells_of
from noisyrec.analysis.results.study import SPLIT
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import Heading, listed
from noisyrec.report.published import beside_published
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable

RUNS_NAMED = 4
_NOUNS = {"recall": "recall", "arp": "the lists' average popularity"}
METRICS = ("recall", "arp")
# Far is both: this share of the seeds' median, and this many median distances from it.
SHARE, DISTANCES = 0.08, 5


def section(study: DecidedStudy) -> Section:
    versions = study.provenance["versions"].items()
    libraries = ", ".join(f"{package} {' and '.join(found)}" for package, found in versions)
    return Section(
        "provenance",
        "How was this made?",
        f"Results format {study.provenance['format_version']}, computed with {libraries}.",
        exhibits=[_outliers(study), _hyperparameters(study), beside_published(study)],
    )


def warnings(study: DecidedStudy) -> Iterator[str]:
    """Name the runs that lie farthest from their other seeds. The table has the rest."""
    rows = _outliers(study).data
    rows = rows.assign(pct=100 * (rows["value"] / rows["median"] - 1))
    rows = rows.sort_values("pct", key=abs, ascending=False, kind="stable").drop_duplicates(RUN)
    named = [
        f"seed {row.seed} of {study.shown(setting)} on {study.places[setting.place]} "
        f"({_NOUNS[row.metric]} {f'{row.pct:+.0f}%' if row.median else 'above 0'})"
        for setting, row in zip(cells_of(rows), rows.itertuples(), strict=True)
    ]
    if len(named) > RUNS_NAMED:
        named[RUNS_NAMED - 1 :] = [f"{len(named) - RUNS_NAMED + 1} more, listed at the end"]
    if named:
        yield f"Some runs lie far from the median of their seeds: {listed(named)}."


def _outliers(study: DecidedStudy) -> ReportTable:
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


def _hyperparameters(study: DecidedStudy) -> ReportTable:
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


def outlying_runs(per_seed: pd.DataFrame) -> pd.DataFrame:
    """Return the runs far from their cell's `median`. Of two seeds that lie apart, both are."""
    plain = (per_seed["group"] == ALL) & (per_seed["reranker"] == "none")
    runs = per_seed.loc[plain & per_seed["metric"].isin(METRICS), [*RUN, "metric", "value"]]
    cells = [runs[key] for key in (*CELL, "metric")]
    median = runs["value"].groupby(cells).transform("median")
    distance = (runs["value"] - median).abs()
    by_cell = distance.groupby(cells)
    usual = np.where(by_cell.transform("count") > 2, by_cell.transform("median"), 0)
    return runs.assign(median=median)[(distance > SHARE * median) & (distance > DISTANCES * usual)]
