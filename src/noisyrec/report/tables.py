"""Tables 1 to 5 of Müllner et al. 2024, the data of its figures, and ours beside theirs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.evaluation.summary import CELL
from noisyrec.report.labels import MEASURES
from noisyrec.report.published import published
from noisyrec.report.table import Column, Table

CHANGES = ("delta_recall_pct", "delta_arp_pct", "delta_poplift_pct")


def study_tables(
    summary: pd.DataFrame,
    datasets: pd.DataFrame,
    config: Mapping[str, Any],
    published_as: Mapping[str, str],
) -> Iterator[Table]:
    """A table is left out where the study has nothing to put in it."""
    seeds = len(config["seeds"])
    basis = f"Top {config['k']}; " + ("one seed." if seeds == 1 else f"mean of {seeds} seeds.")
    private = np.isfinite(summary["epsilon"])
    yield _datasets(datasets)
    yield _hyperparameters(config["hyperparameters"])
    yield _measures(
        "table3_without_dp",
        f"Accuracy and popularity bias without DP. {basis}",
        summary[~private],
        ["recall", "arp", "poplift"],
        keys=["dataset", "protocol", "model"],
    )
    if private.any():
        yield _measures(
            "table4_impacted_users",
            "Users whose list differs from that without DP, and their mean Jaccard distance. "
            f"Retraining alone also changes lists. {basis}",
            summary[private],
            ["impacted_pct", "jaccard"],
        )
        yield _measures(
            "figure_data",
            f"Relative change from the run without DP, for impacted users. {basis}",
            summary[private],
            CHANGES,
        )
    yield _measures(
        "table5_user_groups",
        "PopLift of the users with the least (U_low) and most (U_high) popular profiles, and the "
        f"gap between them. Under DP, over impacted users. {basis}",
        summary,
        ["poplift_U_low", "poplift_U_high", "gap"],
    )
    beside = _beside_published(summary, published_as)
    if config["k"] == 10 and len(beside):
        yield Table(
            "published",
            "This study beside Müllner et al. 2024, whose figures are means of 5 seeds under the "
            f"paper's own settings. {basis}",
            beside,
            ["dataset", "model", "measure", "epsilon"],
            {
                name: Column(name.capitalize(), "style")
                for name in ("ours", "published", "difference")
            },
        )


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
    return Table("table1_datasets", caption, data, ["dataset", "protocol"], columns)


def _hyperparameters(by_dataset: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> Table:
    keys = ["dataset", "model", "hyperparameter"]
    rows = [
        (dataset, model, name, str(value))
        for dataset, by_model in by_dataset.items()
        for model, values in by_model.items()
        for name, value in values.items()
    ]
    data = pd.DataFrame(rows, columns=[*keys, "value"])
    caption = "Hyperparameters, the same at every ε."
    return Table("table2_hyperparameters", caption, data, keys, {"value": Column("Value")})


def _measures(
    name: str,
    caption: str,
    summary: pd.DataFrame,
    wanted: Sequence[str],
    keys: Sequence[str] = CELL,
) -> Table:
    values = summary.set_index(["group", "metric", *CELL])["value"].sort_index()
    data = summary[CELL].drop_duplicates()
    for key in wanted:
        data = data.join(values[MEASURES[key].group, MEASURES[key].metric].rename(key), on=CELL)
    columns = {key: Column(MEASURES[key].label, MEASURES[key].style) for key in wanted}
    return Table(name, caption, data, keys, columns, models_across="epsilon" in keys)


def _beside_published(summary: pd.DataFrame, published_as: Mapping[str, str]) -> pd.DataFrame:
    measures = pd.DataFrame(MEASURES.values())
    measures["measure"] = measures["label"].replace(r"^U_", "PopLift U_", regex=True)
    ours = summary.rename(columns={"value": "ours"}).assign(twin=summary["model"].map(published_as))
    both = (
        summary[["dataset", "model"]]
        .drop_duplicates()
        .merge(measures, how="cross")
        .merge(ours)
        .merge(published().rename(columns={"model": "twin"}))
    )
    return both.assign(difference=both["ours"] - both["published"])
