"""Measure one run, per user and per group."""

from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from noisyrec.data.index import Index, read_table
from noisyrec.data.split import Split
from noisyrec.evaluation.accuracy import HeldOut
from noisyrec.evaluation.per_user import Outcome, per_user
from noisyrec.evaluation.popularity import Popularity
from noisyrec.evaluation.summary import summarise_run
from noisyrec.steps.task import Task


def run(task: Task, *, split: str, lists: str, k: int, baseline: str | None = None) -> None:
    data = Split(Path(split))
    popularity = Popularity.of(data.everyone.matrix(data.rows))
    taking_part = pc.index_in(data.index.users, data.everyone.users).to_numpy()
    users = per_user(
        _outcome(Path(lists), data.index, k),
        None if baseline is None else _outcome(Path(baseline), data.index, k),
        replace(
            popularity,
            profiles=popularity.profiles[taking_part],
            groups=popularity.groups[taking_part],
        ),
        k,
    )
    users.insert(0, "user", data.index.users.to_pandas())
    users.to_parquet(task.out / "per_user.parquet")
    summarise_run(users).to_parquet(task.out / "metrics.parquet")


def _outcome(folder: Path, index: Index, k: int) -> Outcome:
    lists = read_table(folder / "recommendations.parquet")
    ranks = read_table(folder / "test_ranks.parquet")
    users, _ = index.numbers(ranks)
    return Outcome(
        index.matrix(lists.filter(pc.less_equal(lists["rank"], k))),
        HeldOut.of(users, ranks["rank"].to_numpy(), index.shape[0]),
    )
