"""The figures that Müllner et al. published, under our names.

Müllner, Lex, Schedl and Kowald, "The Impact of Differential Privacy on Recommendation Accuracy
and Popularity Bias", ECIR 2024.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.analysis.results.group import ALL, HIGH, LOW

_FILE = Path(__file__).parent / "published_data" / "muellner2024.csv"
_POPLIFT_OF = {"poplift_low": LOW, "poplift_high": HIGH}


def published() -> pd.DataFrame:
    """The columns of a summary, with `published` for `value`."""
    figures = pd.read_csv(_FILE).melt(
        ["dataset", "model", "epsilon"], var_name="metric", value_name="published"
    )
    return figures.dropna().assign(
        protocol="holdout",
        mechanism=lambda rows: np.where(np.isinf(rows["epsilon"]), "none", "one-bit"),
        group=lambda rows: rows["metric"].map(_POPLIFT_OF).fillna(ALL),
        metric=lambda rows: rows["metric"].replace(dict.fromkeys(_POPLIFT_OF, "poplift")),
    )
