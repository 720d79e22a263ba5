"""Re-rank a run's stored lists, knowing only the rows that its model was trained on."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.analysis.results.lists import FILES, read_lists, read_ranks
from noisyrec.data.splits.split import Split
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.models.rerankers import Tastes, rerank
from noisyrec.pipeline.specs.models import Rerank
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Rerank) -> None:
    data = Split(Path(spec.split))
    index, width = data.index, np.int64(data.index.shape[1])
    bonus, counts = load(spec.reranker), _released_counts(spec)
    for part, (lists_file, ranks_file) in FILES.items():
        rows = data.stage(part).training_data(Path(spec.training_data))
        tastes = Tastes(rows, None if counts is None else counts[part])
        users, items, ranks, scores = read_lists(Path(spec.lists), part, index)
        among = ranks <= spec.candidates
        before, ranks = ranks[among], ranks.copy()
        at_weight = partial(
            rerank, users[among], items[among], before, scores[among], tastes, bonus
        )
        ranks[among] = at_weight(spec.weight, spec.k)
        if part == "test":
            changed = bool((ranks[among] > spec.k)[before <= spec.k].any())
            # At full weight the scores have no say, which tells why nothing changed.
            changeable = changed or bool((at_weight(1, spec.k) > spec.k)[before <= spec.k].any())
            changes = {"changed": changed, "changeable": changeable}
            (task.out / "changes.json").write_text(json.dumps(changes))
        at = np.lexsort((ranks, users))
        index.write(task.out / lists_file, users[at], items[at], rank=ranks[at], score=scores[at])

        # A held-out item beyond the candidates keeps its rank.
        owners, targets, old, _ = read_ranks(Path(spec.lists), part, index)
        moved = pd.Series(ranks, users * width + items).reindex(owners * width + targets)
        new = np.where(moved.isna(), old, moved)
        # A re-ranker gives no scores by which to rank an item among decoys.
        alone = np.full(len(new), np.nan) if spec.has_decoys else new
        index.write(task.out / ranks_file, owners, targets, rank=new, rank_1r=alone)


def _released_counts(spec: Rerank) -> dict[str, np.ndarray] | None:
    """Return the counts that were released by the model of each held-out part."""
    if not spec.released:
        return None
    released = json.loads(Path(spec.released, "released.json").read_text())
    if released["item_counts"] is None:
        raise UserError(
            "under central DP, a re-ranker may know popularity only from released counts. "
            "Set `item_counts` in the private model, or drop `rerankers`."
        )
    earlier = released.get("earlier_item_counts", released["item_counts"])
    return {"valid": np.array(earlier), "test": np.array(released["item_counts"])}
