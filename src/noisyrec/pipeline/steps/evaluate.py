"""Measure one run, per user and over the catalogue, with its folds pooled."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.metrics.accuracy import HeldOut, recall
from noisyrec.analysis.metrics.exposure import spread
from noisyrec.analysis.metrics.per_user import Outcome, measure_fold, pool_folds
from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.analysis.results.lists import read_lists, read_ranks
from noisyrec.data.index import Index
from noisyrec.data.items.item_classes import TAIL
from noisyrec.data.matrix import from_pairs
from noisyrec.data.splits.split import Split
from noisyrec.pipeline.specs.models import Evaluate
from noisyrec.pipeline.steps.extra_metrics import extra_columns
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Evaluate) -> None:
    # All folds have the same users, items and rows.
    data = Split(Path(spec.folds[0].split))
    popularity = Popularity.of(data.all_rows).among(data.takes_part)
    measured, lists, in_tail = [], [], popularity.classes == TAIL
    for fold in spec.folds:
        own = _outcome(Path(fold.lists), data.index, spec.k, in_tail)
        baseline, retrained = (
            _outcome(Path(folder), data.index, spec.k, in_tail) if folder else None
            for folder in (fold.baseline, fold.retrained)
        )
        table = measure_fold(own, baseline, retrained, popularity, spec.k)
        ids = data.index.users.take(table.index.to_numpy()).to_pandas()
        measured.append(table.assign(**extra_columns(spec.metrics, fold, ids, spec.k)))
        lists.append(own.lists)
    # Those who are held out to validate have no test rows, and so no row in the other table.
    with np.errstate(invalid="ignore"):
        validated = pd.DataFrame({"valid_recall": recall(own.validation, spec.k)[data.is_new]})
    validated.dropna().to_parquet(task.out / "validation_users.parquet")
    users = pool_folds(measured, popularity)
    numbers = users.index.to_numpy()
    users = users.reset_index(drop=True)
    users.insert(0, "user", data.index.users.take(numbers).to_pandas())
    users.to_parquet(task.out / "per_user.parquet")
    listings, samples = spread(lists, numbers)
    samples.to_parquet(task.out / "spread.parquet")
    exposure = pd.DataFrame({"popularity": popularity.items, "listings": listings})
    exposure.to_parquet(task.out / "exposure.parquet")


def _outcome(folder: Path, index: Index, k: int, in_tail: np.ndarray) -> Outcome:
    def top(part: str) -> csr_array:
        users, items, ranks, _ = read_lists(folder, part, index)
        return from_pairs(users[ranks <= k], items[ranks <= k], index.shape)

    owners, items, test_ranks, ranks_1r = read_ranks(folder, "test", index)
    validated, _, valid_ranks, _ = read_ranks(folder, "valid", index)
    return Outcome(
        top("test"),
        HeldOut.of(owners, test_ranks, index.shape[0]),
        HeldOut.of(owners, ranks_1r, index.shape[0]),
        HeldOut.of(validated, valid_ranks, index.shape[0]),
        top("valid"),
        HeldOut.of(owners[in_tail[items]], test_ranks[in_tail[items]], index.shape[0]),
    )
