"""The figures that Müllner et al. published, under our names.

Müllner, Lex, Schedl and Kowald, "The Impact of Differential Privacy on Recommendation Accuracy
and Popularity Bias", ECIR 2024.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import HIGH, LOW
from noisyrec.analysis.results.study import BY_MODEL, Study
from noisyrec.report.labels import METRICS, Heading
from noisyrec.report.questions.affected import floor_rows
from noisyrec.report.table import ReportTable, of_all_users

_FILE = Path(__file__).parent / "published_data" / "muellner2024.csv"


def beside_published(study: Study) -> ReportTable:
    """Set the study's figures beside the paper's. Under other rules the table has no rows."""
    measures = pd.DataFrame(METRICS.values()).assign(metric=list(METRICS))
    measures["measure"] = measures["label"].replace(
        {METRICS[f"poplift_{taste}"].label: f"PopLift {taste}" for taste in (LOW, HIGH)}
    )
    ours = of_all_users(study.plain).rename(
        columns={"value": "ours", "ci_low": "ours_ci_low", "ci_high": "ours_ci_high"}
    )
    floor = floor_rows(study)[[*BY_MODEL, "group", "metric", "value"]]
    both = (
        ours[["dataset", "model"]]
        .drop_duplicates()
        .merge(measures, how="cross")
        .merge(ours.assign(twin=[study.published_as.get(one, one) for one in ours["model"]]))
        .merge(_published().rename(columns={"model": "twin"}))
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


def _published() -> pd.DataFrame:
    """Read the paper's figures into a summary's columns, with `published` for `value`."""
    figures = pd.read_csv(_FILE).melt(
        ["dataset", "model", "epsilon"], var_name="metric", value_name="published"
    )
    mechanism = np.where(np.isinf(figures["epsilon"]), "none", "one-bit")
    return figures.assign(protocol="holdout", mechanism=mechanism).dropna()
