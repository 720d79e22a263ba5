"""Re-rank a run's stored lists, knowing only the rows that its model was trained on."""

from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec import units
from noisyrec.data.split import Split
from noisyrec.evaluation.lists import FILES, read_lists, read_ranks
from noisyrec.reranking.greedy import Tastes, rerank
from noisyrec.steps.task import Task


def run(
    task: Task,
    *,
    split: str,
    training_data: str,
    lists: str,
    reranker: str,
    weight: float,
    k: int,
    has_decoys: bool,
) -> None:
    data = Split(Path(split))
    index, width = data.index, np.int64(data.index.shape[1])
    tastes, bonus = Tastes(data.training_data(Path(training_data))), units.load(reranker)
    for part, (lists_file, ranks_file) in FILES.items():
        users, items, ranks, scores = read_lists(Path(lists), part, index)
        ranks = rerank(users, items, ranks, scores, tastes, bonus, weight, k)
        at = np.lexsort((ranks, users))
        index.write(task.out / lists_file, users[at], items[at], rank=ranks[at], score=scores[at])

        # A held-out item beyond the candidates keeps its rank.
        owners, targets, old, _ = read_ranks(Path(lists), part, index)
        moved = pd.Series(ranks, users * width + items).reindex(owners * width + targets)
        new = np.where(moved.isna(), old, moved)
        # A re-ranker gives no scores by which to rank an item among decoys.
        alone = np.full(len(new), np.nan) if has_decoys else new
        index.write(task.out / ranks_file, owners, targets, rank=new, rank_1r=alone)
