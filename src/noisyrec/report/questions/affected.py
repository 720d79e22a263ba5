"""How many users are affected?"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from noisyrec.analysis.results.keys import Cell
from noisyrec.analysis.results.study import BY_EPSILON, SERIES, Study
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import with_ends
from noisyrec.report.plots import against_epsilon
from noisyrec.report.section import Section
from noisyrec.report.table import metric_table

MEASURES = ["impacted_pct", "jaccard"]


def section(study: DecidedStudy) -> Section | None:
    if study.private.empty:
        return None
    floor = floor_rows(study)
    note = "Retraining alone also changes lists; measuring that takes two seeds."
    if len(floor):
        note = "No DP stands for what retraining alone does: one seed against another."
    title = "Users whose list differs from that without DP, and their mean Jaccard distance"
    starts = study.private[SERIES].drop_duplicates().merge(floor.drop(columns="mechanism"))
    drawn = pd.concat([starts, study.private])
    rows = study.plain[BY_EPSILON].drop_duplicates().merge(pd.concat([floor, study.private]))
    table = metric_table(study, "table4_impacted_users", title, rows, MEASURES, note=note)
    return Section(
        "affected",
        "How many users are affected?",
        "A user is impacted if their list differs from that without DP. The Jaccard distance says "
        "by how much, from 0 for the same items to 1 for none in common.",
        _answer,
        exhibits=[
            against_epsilon(study, "impacted_users", f"{title}. {note}", drawn, MEASURES),
            replace(table, models_across=True),
        ],
        finding="Users affected",
    )


def floor_rows(study: Study) -> pd.DataFrame:
    """Return what retraining alone does, under the names of the metrics that it is the floor of."""
    rows = study.without_dp[study.without_dp["metric"].isin([f"floor_{one}" for one in MEASURES])]
    return rows.assign(metric=rows["metric"].str.removeprefix("floor_"))


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    def extent(of: Cell, prefix: str = "") -> str:
        share, distance = (study.figure(of, prefix + name) for name in MEASURES)
        if not share.value:
            return "no list"
        users = with_ends(share, ".1f", "%")
        return f"the list of {users} of users, by a Jaccard distance of {distance.value:.2f}"

    if not setting.private:
        return
    if study.figure(setting.baseline, "floor_impacted_pct").known:
        context = f"Retraining without DP changes {extent(setting.baseline, 'floor_')}."
    else:
        context = "What retraining alone does was not measured: that takes two seeds."
    yield f"It changes {extent(setting)}. {context}"
