"""Store each user's list, and the rank of each test item."""

from pathlib import Path

import pyarrow.parquet as pq

from noisyrec import units
from noisyrec.data.matrix import pairs, union, without
from noisyrec.data.split import Split
from noisyrec.evaluation.ranking import rank
from noisyrec.steps.task import Task


def run(task: Task, *, split: str, training_data: str, model: str, scorer: str, depth: int) -> None:
    data = Split(Path(split))
    test = data.part("test")
    # As in RecBole, a test item is never masked, even where the mechanism added it as a fake.
    masked = without(union(data.training_data(Path(training_data)), data.part("valid")), test)
    trained = units.load(scorer).load(Path(model) / "model.bin")
    ranking = rank(trained, masked, test, depth, task.threads)
    lists = data.index.table(ranking.users, ranking.items, rank=ranking.ranks, score=ranking.scores)
    pq.write_table(lists, task.out / "recommendations.parquet")
    held_out = data.index.table(*pairs(test), rank=ranking.held_out_ranks)
    pq.write_table(held_out, task.out / "test_ranks.parquet")
