"""Re-rank a run's stored lists, knowing only the rows that its model was trained on."""

from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.data.split import Split
from noisyrec.evaluation.lists import FILES, read_lists, read_ranks
from noisyrec.loading import load
from noisyrec.reranking.greedy import Tastes, rerank
from noisyrec.specs.models import Rerank
from noisyrec.steps.task import Task


def run(task: Task, spec: Rerank) -> None:
    data = Split(Path(spec.split))
    index, width = data.index, np.int64(data.index.shape[1])
    tastes, bonus = Tastes(data.training_data(Path(spec.training_data))), load(spec.reranker)
    for part, (lists_file, ranks_file) in FILES.items():
        users, items, ranks, scores = read_lists(Path(spec.lists), part, index)
        ranks = rerank(users, items, ranks, scores, tastes, bonus, spec.weight, spec.k)
        at = np.lexsort((ranks, users))
        index.write(task.out / lists_file, users[at], items[at], rank=ranks[at], score=scores[at])

        # A held-out item beyond the candidates keeps its rank.
        owners, targets, old, _ = read_ranks(Path(spec.lists), part, index)
        moved = pd.Series(ranks, users * width + items).reindex(owners * width + targets)
        new = np.where(moved.isna(), old, moved)
        # A re-ranker gives no scores by which to rank an item among decoys.
        alone = np.full(len(new), np.nan) if spec.has_decoys else new
        index.write(task.out / ranks_file, owners, targets, rank=new, rank_1r=alone)
