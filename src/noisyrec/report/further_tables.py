"""Tables that neither paper has: the audit, re-ranking, the providers' side, the rows' account."""

from collections.abc import Iterator

from noisyrec.evaluation.keys import CELL
from noisyrec.report.study import SERIES, SPLIT, Study
from noisyrec.report.table import Column, Table, measure_table

PROVIDERS_SHOWN = 8
ACCOUNT = {
    "rows_read": "Read",
    "rows_without_item": "Without an item",
    "rows_without_plays": "With a count of 0",
    "rows_in_earlier_part": "Also in an earlier part",
    "repeats_merged": "Merged into an equal pair",
    "rows_of_rare_users": "Of users with too few rows",
    "rows_of_rare_items": "Of items with too few rows",
    "rows_below_threshold": "Below the threshold",
    "interactions": "Kept",
}


def further_tables(study: Study) -> Iterator[Table]:
    if len(audit := study.table("audit")):
        yield Table(
            "audit",
            "The privacy loss that one item's presence in the output reveals, by the formula and "
            f"by an attack of {study.config['audit']['trials']:,} trials a side. The audited value "
            "is a 95% lower bound, and that many trials limit how high it can be.",
            audit,
            [*SPLIT, "mechanism", "epsilon", "profile"],
            {
                "profile_size": Column("Items", ","),
                "analytic_epsilon": Column("Analytic ε", ".2f"),
                "audited_epsilon": Column("Audited ε", ".2f"),
            },
        )
    if len(study.plain) < len(study.summary):
        yield measure_table(
            "reranking",
            f"What re-ranking costs in Recall, and does to popularity bias. {study.basis}",
            study.summary,
            ["recall", "poplift_U_low", "poplift_U_high", "gap", "coverage"],
            CELL,
        )
    yield measure_table(
        "catalogue",
        "The share of items that anyone is shown, the Gini index of exposure, and the share of "
        "exposure of the items that hold 20% (head), 60% (mid) and 20% (tail) of the rows. "
        f"{study.basis}",
        study.plain,
        ["coverage", "gini", "exposure_head", "exposure_mid", "exposure_tail"],
        [*SERIES, "epsilon"],
    )
    if len(providers := study.table("providers").query("reranker == 'none'")):
        keys = [*SERIES, "epsilon"]
        place = providers.groupby(keys)["interaction_share"].rank(method="first", ascending=False)
        yield Table(
            "providers",
            f"The share of the rows and of exposure, for up to {PROVIDERS_SHOWN} providers with "
            f"the most rows. {study.basis}",
            providers[place <= PROVIDERS_SHOWN],
            [*keys, "provider"],
            {
                "items": Column("Items", ","),
                "interaction_share": Column("Rows", ".4f"),
                "exposure_share": Column("Exposure", ".4f"),
                "coverage": Column("Coverage", ".4f"),
            },
        )
    counts = study.table("datasets").set_index(SPLIT)[list(ACCOUNT)].rename(columns=ACCOUNT)
    rows = counts.rename_axis(columns="rows").stack().rename("count").reset_index()
    caption = "Where the rows of each file went."
    yield Table(
        "account",
        caption,
        rows[rows["count"] > 0],
        [*SPLIT, "rows"],
        {"count": Column("Count", ",")},
    )
