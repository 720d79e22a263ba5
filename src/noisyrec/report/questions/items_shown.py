"""Which items get shown?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import CELL, Cell, rows_of
from noisyrec.analysis.results.study import BY_EPSILON
from noisyrec.data.groups import NA
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import Heading, with_ends
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, metric_table

PROVIDERS_SHOWN = 8
SIZES = ("large", "medium", "small")
_SHARES = {
    "items": Heading("Items", ","),
    "interaction_share": Heading("Rows", ".4f"),
    "exposure_share": Heading("Exposure", ".4f"),
    "coverage": Heading("Coverage", ".4f"),
}


def section(study: DecidedStudy) -> Section:
    catalogue = metric_table(
        study,
        "catalogue",
        "How exposure spreads over the catalogue",
        study.plain,
        ["coverage", "gini", "exposure_head", "exposure_mid", "exposure_tail", "recall_tail"],
        note="The share of items that anyone is shown, the Gini index of exposure, and the share "
        "of exposure of the items that hold 20% (head), 60% (mid) and 20% (tail) of the rows.",
    )
    providers = [_sizes(study), _providers(study)] if len(study.table("providers")) else []
    return Section(
        "catalogue",
        "Which items get shown?",
        "Coverage is the share of items that are in anyone's list. The tail is the rarest items, "
        "which together hold a fifth of the interactions. The Gini index is 0 if all items are "
        "shown equally often.",
        _answer,
        exhibits=[catalogue, *providers],
    )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    base = setting.baseline if setting.private else study.choices[setting.place].reference
    other = study.shown(base)
    if setting == base:  # A model that needs no noise may be the best of all.
        return

    def shares(of: Cell) -> str:
        coverage, tail = (
            with_ends(study.figure(of, name), ".3f") for name in ("coverage", "exposure_tail")
        )
        return f"{coverage}, and the tail's share of exposure {tail}"

    if study.figure(setting, "exposure_tail").known:
        yield f"Coverage is {shares(setting)}. With {other}, coverage is {shares(base)}."
    if (tail := study.figure(setting, "recall_tail")).known:
        yield (
            f"Among tail items, recall is {with_ends(tail, '.4f')}, against "
            f"{study.figure(base, 'recall_tail').value:.4f} with {other}."
        )
    if study.table("providers").empty:
        return
    sizes = (providers_by_size(rows_of(study.table("providers"), one)) for one in (setting, base))
    small = (rows[rows["size"] == SIZES[-1]].itertuples() for rows in sizes)
    for now, before in zip(*small, strict=True):
        yield (
            f"The {now.providers:,} small providers hold {now.interaction_share:.1%} of the "
            f"interactions. They get {now.exposure_share:.1%} of the exposure, against "
            f"{before.exposure_share:.1%} with {other}. These shares have no interval."
        )


def providers_by_size(providers: pd.DataFrame) -> pd.DataFrame:
    """Sum the providers into three sizes, each of which holds a third of the known rows."""
    rows = providers[providers["provider"] != NA]
    rows = rows.sort_values("interaction_share", ascending=False, kind="stable")
    shares = rows.groupby(CELL)["interaction_share"]
    above = (shares.cumsum() - rows["interaction_share"]) / shares.transform("sum")
    thirds = (len(SIZES) * above + 1e-9).clip(upper=len(SIZES) - 1).astype(int)
    rows = rows.assign(size=thirds, providers=1, shown=rows["coverage"] * rows["items"])
    sums = ["providers", "items", "interaction_share", "exposure_share", "shown"]
    totals = rows.groupby([*CELL, "size"], as_index=False)[sums].sum()
    totals = providers[CELL].drop_duplicates().merge(totals)
    return totals.assign(
        size=np.take(SIZES, totals["size"]), coverage=totals["shown"] / totals["items"]
    )


def _sizes(study: DecidedStudy) -> ReportTable:
    return ReportTable(
        "providers_by_size",
        "The share of the rows and of exposure, for large, medium and small providers",
        f"Each size holds about a third of the rows. {study.basis}{study.caveat}",
        providers_by_size(study.table("providers")),
        [*CELL, "size"],
        {"providers": Heading("Providers", ","), **_SHARES},
    )


def _providers(study: DecidedStudy) -> ReportTable:
    rows = study.table("providers").query("reranker == 'none'")
    largest = rows.sort_values("interaction_share", ascending=False, kind="stable")
    return ReportTable(
        "providers",
        f"The share of the rows and of exposure, for up to {PROVIDERS_SHOWN} leading providers",
        study.basis + study.caveat,
        largest.groupby(BY_EPSILON).head(PROVIDERS_SHOWN).sort_index(),
        [*BY_EPSILON, "provider"],
        _SHARES,
    )
