"""Each user's groups: by their attributes, and by how active they are."""

from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.data.groups import NA
from noisyrec.data.matrix import lengths
from noisyrec.data.splits.split import Split

ACTIVITY, LEVELS = "activity", ("low", "mid", "high")


def user_groups(data: Split, attributes: str | None) -> pd.DataFrame:
    """Return a categorical column for each attribute, by id, in the order of the users' numbers.

    A user's own attribute that is called `activity` keeps that name.
    """
    ids = pd.Index(data.index.users.to_pandas())
    given = pd.read_parquet(Path(attributes, "groups.parquet")) if attributes else pd.DataFrame()
    groups = given.reindex(ids)
    if ACTIVITY not in groups:
        groups[ACTIVITY] = activity(lengths(data.known()), data.is_new)
    return groups


def activity(rows: np.ndarray, is_new: np.ndarray) -> pd.Categorical:
    """Cut the users into thirds by their number of rows. Ties follow the users' numbers.

    New users show only a part of their rows, so they are ranked among themselves.
    """
    levels = np.zeros(len(rows), np.int8)
    for users in (np.flatnonzero(is_new), np.flatnonzero(~is_new)):
        ranked = users[np.argsort(rows[users], kind="stable")]
        levels[ranked] = len(LEVELS) * np.arange(len(users)) // max(len(users), 1)
    return pd.Categorical.from_codes(levels, [*LEVELS, NA])
