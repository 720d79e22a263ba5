"""CPU seconds to fit and rank one `user-folds` fold of ML-1M, ours beside LensKit, on one thread.

Both rank every unrated item for each test user. Each runs in a process of its own, after a small
run that leaves imports and compilation out of the time.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from shapes import read_ml_1m

from noisyrec.config.lookup import model_named
from noisyrec.config.protocols import UserFolds
from noisyrec.data.matrix import lengths, pairs, with_values
from noisyrec.data.splits.at_random import user_folds
from noisyrec.data.splits.split import TEST, TRAIN
from noisyrec.models.ranking import rank


def ours(model, train, test):
    entry, users = model_named(model), np.flatnonzero(lengths(test))
    rows = train if entry.abilities.feedback else with_values(train, np.ones(train.nnz, np.float32))
    settings = entry.schema().model_dump()
    fitted = entry.abilities(rows, np.random.default_rng(0), **settings)
    ranks = rank(fitted, users, train, test, 100).held_out_ranks
    return np.mean(1 / np.minimum.reduceat(ranks, test[users].indptr[:-1]))


def lenskit(model, train, test):
    import pandas as pd
    from lenskit import recommend, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.funksvd import FunkSVDScorer
    from lenskit.knn import ItemKNNScorer, UserKNNScorer

    scorer = {
        "II-B": ItemKNNScorer(max_nbrs=20, feedback="implicit"),
        "UU-B": UserKNNScorer(max_nbrs=30, feedback="implicit"),
        "MF-E": FunkSVDScorer(features=40, epochs=150, damping=0),
    }[model]
    users, items = pairs(train)
    pipeline = topn_pipeline(scorer)
    pipeline.train(
        from_interactions_df(
            pd.DataFrame({"user_id": users, "item_id": items, "rating": train.data})
        )
    )
    reciprocal = []
    for user in np.flatnonzero(lengths(test)):
        hits = np.isin(recommend(pipeline, int(user)).ids(), test[[user]].indices)
        reciprocal.append(hits.any() / (1 + hits.argmax()))
    return np.mean(reciprocal)


def measure(work, model, train, test):
    work(model, train[:60], test[:60])
    start = time.process_time()
    mrr = work(model, train, test)
    return time.process_time() - start, mrr


def first_fold(ratings):
    settings = UserFolds().model_dump() | {"valid": 0}
    parts = user_folds(ratings, np.random.default_rng(0), fold=0, **settings)
    users, items = pairs(ratings)
    return [
        csr_array((ratings.data[rows], (users[rows], items[rows])), ratings.shape, np.float32)
        for rows in (parts == TRAIN, parts == TEST)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ml-1m", type=Path, help="its folder or zip")
    if not (path := parser.parse_args().ml_1m):
        print("Skipping LensKit: name a copy of ML-1M with --ml-1m, or ML_1M= for make.")
        return
    limits = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS LK_NUM_THREADS LK_NUM_BACKEND_THREADS"
    os.environ |= dict.fromkeys(limits.split(), "1")
    fold = first_fold(read_ml_1m(path, "none"))
    print("| Model | Ours, s | MRR | LensKit, s | MRR | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for model in ("II-B", "UU-B", "MF-E"):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            found = [pool.submit(measure, work, model, *fold).result() for work in (ours, lenskit)]
        cells = " | ".join(f"{seconds:.3g} | {mrr:.4f}" for seconds, mrr in found)
        print(f"| {model} | {cells} | {found[1][0] / found[0][0]:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
