"""Measure one run, per user and over the catalogue, with its folds pooled."""

from pathlib import Path

import pandas as pd

from noisyrec.data.index import Index
from noisyrec.data.matrix import from_pairs
from noisyrec.data.split import Split
from noisyrec.evaluation.accuracy import HeldOut
from noisyrec.evaluation.catalogue import spread
from noisyrec.evaluation.lists import read_lists, read_ranks
from noisyrec.evaluation.per_user import Outcome, measure_fold, pool_folds
from noisyrec.evaluation.popularity import Popularity
from noisyrec.steps.task import Task


def run(task: Task, *, split: str, folds: list[dict[str, str]], k: int) -> None:
    """Each fold names its `lists`, and may name a `baseline` and a `retrained` run.

    All folds have the same users, items and rows, so `split` is any one of them.
    """
    data = Split(Path(split))
    popularity = Popularity.of(data.all_rows).among(data.takes_part)
    measured, lists = [], []
    for fold in folds:
        found = {role: _outcome(Path(folder), data.index, k) for role, folder in fold.items()}
        own = found["lists"]
        measured.append(
            measure_fold(own, found.get("baseline"), found.get("retrained"), popularity, k)
        )
        lists.append(own.lists)
    users = pool_folds(measured, popularity)
    numbers = users.index.to_numpy()
    users = users.reset_index(drop=True)
    users.insert(0, "user", data.index.users.take(numbers).to_pandas())
    users.to_parquet(task.out / "per_user.parquet")
    listings, samples = spread(lists, numbers)
    samples.to_parquet(task.out / "spread.parquet")
    exposure = pd.DataFrame({"popularity": popularity.items, "listings": listings})
    exposure.to_parquet(task.out / "exposure.parquet")


def _outcome(folder: Path, index: Index, k: int) -> Outcome:
    users, items, ranks, _ = read_lists(folder, "test", index)
    owners, _, test_ranks, ranks_1r = read_ranks(folder, "test", index)
    validated, _, valid_ranks, _ = read_ranks(folder, "valid", index)
    return Outcome(
        from_pairs(users[ranks <= k], items[ranks <= k], index.shape),
        HeldOut.of(owners, test_ranks, index.shape[0]),
        HeldOut.of(owners, ranks_1r, index.shape[0]),
        HeldOut.of(validated, valid_ranks, index.shape[0]),
    )
