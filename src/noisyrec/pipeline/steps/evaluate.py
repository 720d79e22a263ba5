"""Measure one run, per user and over the catalogue, with its folds pooled."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.accuracy import HeldOut, recall
from noisyrec.analysis.metrics.exposure import spread
from noisyrec.analysis.metrics.lengths import with_length
from noisyrec.analysis.metrics.per_user import Outcome, measure_fold, pool_folds
from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.analysis.results.lists import read_ranks, read_top
from noisyrec.data.items.item_classes import TAIL
from noisyrec.data.splits.split import Split
from noisyrec.errors import UserError, naming
from noisyrec.loading import load
from noisyrec.pipeline.specs.models import Compared, Evaluate
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Evaluate) -> None:
    # All folds have the same users, items and rows.
    data = Split(Path(spec.folds[0].split))
    popularity = Popularity.of(data.all_rows).among(data.takes_part)
    tables = _tables(spec, data, popularity, spec.lengths[0])
    for k in spec.lengths[1:]:
        for name, further in _tables(spec, data, popularity, k).items():
            tables[name] = with_length(tables[name], further, k)
    for name, table in tables.items():
        table.to_parquet(task.out / f"{name}.parquet")


def _tables(spec: Evaluate, data: Split, popularity: Popularity, k: int) -> dict[str, pd.DataFrame]:
    """Return the step's tables by name, for lists of length `k`."""
    measured, lists, in_tail = [], [], popularity.classes == TAIL
    for fold in spec.folds:
        own = _outcome(Path(fold.lists), data, k, in_tail)
        baseline = _outcome(Path(fold.baseline), data, k, in_tail) if fold.baseline else None
        table = measure_fold(own, baseline, popularity, k)
        ids = data.index.users.take(table.index.to_numpy()).to_pandas()
        measured.append(table.assign(**extra_columns(spec.metrics, fold, ids, k)))
        lists.append(own.lists)
    # Those who are held out to validate have no test rows, and so no row in the other table.
    with np.errstate(invalid="ignore"):
        validated = pd.DataFrame({"valid_recall": recall(own.validation, k)[data.is_new]})
    users = pool_folds(measured, popularity)
    numbers = users.index.to_numpy()
    users = users.reset_index(drop=True)
    users.insert(0, "user", data.index.users.take(numbers).to_pandas())
    listings, samples = spread(lists, numbers)
    return {
        "per_user": users,
        "validation_users": validated.dropna(),
        "spread": samples,
        "exposure": pd.DataFrame({"popularity": popularity.items, "listings": listings}),
    }


def _outcome(folder: Path, data: Split, k: int, in_tail: np.ndarray) -> Outcome:
    index, n_users = data.index, data.index.shape[0]
    owners, items, ranks, ranks_1r = read_ranks(folder, "test", index)
    validated, _, valid_ranks, _ = read_ranks(folder, "valid", index)
    parts = {"recall_tail": in_tail[items]}
    if data.repeats:
        parts["recall_new"] = data.had_before_test()[owners, items] == 0
    return Outcome(
        read_top(folder, "test", index, [k])[0],
        HeldOut.of(owners, ranks, n_users),
        HeldOut.of(owners, ranks_1r, n_users),
        HeldOut.of(validated, valid_ranks, n_users),
        read_top(folder, "valid", index, [k])[0],
        {name: HeldOut.of(owners[among], ranks[among], n_users) for name, among in parts.items()},
    )


def extra_columns(
    metrics: Sequence[tuple[str, str]], fold: Compared, users: pd.Series, k: int
) -> dict[str, np.ndarray]:
    """Run the metrics that the config adds, and return their values in the order of `users`.

    Each is a function of `(lists, split)`. The baseline's values are named `base_<metric>`.
    """
    if not metrics:
        return {}
    split, columns = pd.read_parquet(Path(fold.split, "split.parquet")), {}
    for prefix, folder in (("", fold.lists), ("base_", fold.baseline)):
        if folder:
            lists = pd.read_parquet(Path(folder, "recommendations.parquet"))
            lists = lists[lists["rank"] <= k].reset_index(drop=True)
            for name, code in metrics:
                with naming(name):
                    values = _by_user(load(code)(lists.copy(), split.copy()), split["user"])
                columns[prefix + name] = values.reindex(users).to_numpy()
    return columns


def _by_user(given: Any, users: pd.Series) -> pd.Series:
    if not isinstance(given, pd.Series | Mapping):
        raise UserError(
            f"it should return a Series or a dict by user, not a {type(given).__name__}."
        )
    try:
        values = pd.Series(given).astype(float)
    except (TypeError, ValueError):
        raise UserError("it should return a number for each user.") from None
    wrong = values.index[values.index.duplicated() | ~values.index.isin(users)]
    if len(wrong):
        raise UserError(
            f"it gives a value for {wrong[0]!r}, which is no user or comes twice. "
            'Index the values by user, as `groupby("user")` does.'
        )
    if np.isinf(values).any():
        raise UserError("it gives an infinite value. Give NaN for a user who has none.")
    return values
