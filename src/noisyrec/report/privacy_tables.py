"""Tables 1 to 5 of Müllner et al. 2024, the data of its figures, and ours beside theirs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from noisyrec.report.labels import MEASURES
from noisyrec.report.published import published
from noisyrec.report.study import SERIES, SPLIT, Study
from noisyrec.report.table import Column, Table, measure_table

BY_EPSILON = [*SERIES, "epsilon"]
CHANGES = ("delta_recall_pct", "delta_mean_recall_pct", "delta_arp_pct", "delta_poplift_pct")


def privacy_tables(study: Study, published_as: Mapping[str, str]) -> Iterator[Table]:
    """A table is left out where the study has nothing to put in it."""
    yield _datasets(study.table("datasets"))
    if len(settings := study.table("hyperparameters")):
        yield _hyperparameters(settings)
    yield measure_table(
        "table3_without_dp",
        f"Accuracy and popularity bias without DP. {study.basis}",
        study.without_dp,
        ["recall", "arp", "poplift"],
        [*SPLIT, "model"],
    )
    if len(study.private):
        floor = floor_rows(study)
        meaning = (
            "The row without DP is the floor: one seed against another."
            if len(floor)
            else ("Retraining alone also changes lists; measuring that floor takes two seeds.")
        )
        yield measure_table(
            "table4_impacted_users",
            "Users whose list differs from that without DP, and their mean Jaccard distance. "
            f"{meaning} {study.basis}",
            study.plain[BY_EPSILON].drop_duplicates().merge(pd.concat([floor, study.private])),
            ["impacted_pct", "jaccard"],
            BY_EPSILON,
            models_across=True,
        )
        yield _changes(study)
    yield measure_table(
        "table5_user_groups",
        "PopLift of the users with the least (U_low) and most (U_high) popular profiles, and the "
        f"gap between them. Under DP, over impacted users. {study.basis}",
        study.plain,
        ["poplift_U_low", "poplift_U_high", "gap"],
        BY_EPSILON,
        models_across=True,
    )
    beside = _beside_published(study, published_as)
    if (study.config["k"], study.config["mask"]) == (10, "perturbed") and len(beside):
        yield Table(
            "published",
            "This study beside Müllner et al. 2024, whose figures are means of 5 seeds under the "
            f"paper's own settings. The floor is what retraining alone gives. {study.basis}",
            beside,
            ["dataset", "model", "measure", "epsilon"],
            {
                name: Column(name.capitalize(), "style")
                for name in ("ours", "published", "difference", "floor")
            },
        )


def floor_rows(study: Study) -> pd.DataFrame:
    """The retraining floor, under the names of the metrics that it is the floor of."""
    rows = study.without_dp[study.without_dp["metric"].str.startswith("floor_")]
    return rows.assign(metric=rows["metric"].str.removeprefix("floor_"))


def _datasets(datasets: pd.DataFrame) -> Table:
    data = datasets.assign(
        profile_size=datasets["interactions"] / datasets["users"],
        density_pct=100 * datasets["interactions"] / datasets["users"] / datasets["items"],
    )
    columns = {
        "users": Column("Users", ","),
        "items": Column("Items", ","),
        "interactions": Column("Positives", ","),
        "profile_size": Column("Profile size", ".2f"),
        "density_pct": Column("Density (%)", ".2f"),
        "threshold": Column("Threshold", ".2f"),
    }
    caption = "The datasets after preprocessing, before the split."
    return Table("table1_datasets", caption, data, SPLIT, columns)


def _hyperparameters(settings: pd.DataFrame) -> Table:
    columns, caption = {"value": Column("Value")}, "Hyperparameters, the same at every ε"
    if (settings["set_by"] != "config").any():
        columns["set_by"] = Column("Set by")
        caption += " unless each run chooses. Tuning and runs choose by validation Recall@10"
    keys = [*SPLIT, "model", "hyperparameter"]
    return Table("table2_hyperparameters", f"{caption}.", settings, keys, columns)


def _changes(study: Study) -> Table:
    table = measure_table(
        "figure_data",
        "Relative change from the run without DP, for impacted users; the change of the mean is "
        "over all users. p is that of Wilcoxon's test on users' Recall, Holm-corrected. "
        + study.basis,
        study.private,
        CHANGES,
        BY_EPSILON,
    )
    tests = study.table("significance").query(
        "test == 'wilcoxon' and metric == 'recall' and reranker == 'none'"
    )
    data = table.data.merge(tests[[*BY_EPSILON, "p_holm"]], how="left")
    return replace(table, data=data, columns={**table.columns, "p_holm": Column("p", ".2g")})


def _beside_published(study: Study, published_as: Mapping[str, str]) -> pd.DataFrame:
    measures = pd.DataFrame(MEASURES.values())
    measures["measure"] = measures["label"].replace(r"^U_", "PopLift U_", regex=True)
    ours = study.plain.rename(
        columns={"value": "ours", "ci_low": "ours_ci_low", "ci_high": "ours_ci_high"}
    )
    floor = floor_rows(study)[[*SPLIT, "model", "group", "metric", "value"]]
    both = (
        ours[["dataset", "model"]]
        .drop_duplicates()
        .merge(measures, how="cross")
        .merge(ours.assign(twin=ours["model"].map(published_as)))
        .merge(published().rename(columns={"model": "twin"}))
        .merge(floor.rename(columns={"value": "floor"}), how="left")
    )
    return both.assign(difference=both["ours"] - both["published"])
