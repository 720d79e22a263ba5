"""Content and Hybrid: their Recall@10 as the noise falls, and their cost on a large catalogue.

`scale` generates its data, and gives CPU seconds on one thread.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from real_data import (
    DATASETS,
    checked,
    items_file,
    options_parser,
    recalls,
    run,
    scratch,
    source_of,
)
from shapes import Shape, generate
from threadpoolctl import threadpool_limits

from noisyrec.data.items.features import FeatureColumn, encode
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.models.hybrid.plain import Hybrid
from noisyrec.models.hybrid.private import PrivateHybrid
from noisyrec.privacy.budgets.budget import Budget

EPSILONS = [10, 4, 1, 0.25]
# The catalogues of `noise`, with their features.
CATALOGUES = {
    "online-retail": {"title": "text"},
    "steam": {"title": "text"},
    "amazon-scientific": {"title": "text"},
    "book-crossing": {"title": "text", "author": "category", "publisher": "category"},
    "yelp": {"title": "text", "categories": "tags"},
}


def falling_noise(name, data):
    """Three budgets, the largest with a hundredth of its noise, and no noise at all."""
    files = {"path": "interactions.csv.gz", "items": "items.csv.gz"}
    source = {key: str(data / name / file) for key, file in files.items()}
    source |= {"features": CATALOGUES[name], "threshold": "none"}
    study = {"models": ["Hybrid"], "seeds": [0, 1], "holdout": {"test_users": 2_500}}
    faint = {"mechanisms": [{"central-user": {"more_users": 100}}], "epsilons": [10]}
    tables = [
        recalls(run(checked(name, source, **study | settings)), ["all", "U_low"]).loc["Hybrid"]
        for settings in ({"epsilons": [1, 4, 10]}, faint)
    ]
    table = pd.concat([tables[0].loc[[1, 4, 10]], tables[1].rename({10: "faint", np.inf: "none"})])
    print(name, table.T.round(4), sep="\n", flush=True)


def recall(name, data):
    models = {"models": ["Hybrid", "Content", "Pop-B"], "epsilons": EPSILONS}
    results = run(checked(name, source_of(name, data), **models))
    print(name, recalls(results, ["all", "U_low", "U_high"]).round(4), sep="\n", flush=True)


def useless_features(name, data):
    """For MovieLens. Shuffling the genres among the films leaves only the year."""
    source = source_of(name, data)
    listed = items_file(run(checked(name, source, models=["Content"], epsilons=[])))
    items = pd.read_parquet(listed["items"])
    items["genres"] = np.random.default_rng(0).permutation(items["genres"].to_numpy())
    items.to_csv("shuffled.csv", index=False)
    cases = {
        "shuffled genres, and the year": listed | {"items": "shuffled.csv"},
        "shuffled genres alone": {"items": "shuffled.csv", "features": {"genres": "tags"}},
        "no features": {"features": {}},
    }
    for case, features in cases.items():
        results = run(checked(name, source | features, models=["Hybrid", "EASE"], epsilons=[4]))
        print(f"{name}, {case}", recalls(results).round(4), sep="\n", flush=True)


def with_text(n_items, topics=20):
    """5 million rows, and 40 words for each item. Users and words keep to their topics."""
    random, n_users = np.random.default_rng(0), 100_000
    part = generate(Shape(n_users // topics, n_items // topics, 5_000_000 // topics))
    users, items = (np.add.outer(one * topics, np.arange(topics)).ravel() for one in pairs(part))
    ranks = (20_000 ** random.random((n_items, 40))).astype(int)
    words = ranks + (np.arange(n_items) % topics * 1_000)[:, None] * (np.arange(40) % 2)
    table = pd.DataFrame({"text": [" ".join(map("w{}".format, row)) for row in words.tolist()]})
    return from_pairs(users, items, (n_users, n_items)), table


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def scale(n_items, is_private):
    threadpool_limits(1)
    rows, table = with_text(n_items)
    features, encoding = timed(lambda: encode(table, {"text": "text"}))
    noise, own = np.random.default_rng(0).spawn(2)
    budget = {"budget": Budget(4, 1e-5, "user", noise)} if is_private else {}
    columns = [FeatureColumn("text", "text", 0, features.shape[1])]
    items = {"features": features, "feature_columns": columns}
    kind = PrivateHybrid if is_private else Hybrid
    model, training = timed(lambda: kind(rows, own, **items, **budget))
    scorer = model.for_profiles(rows)
    scorer.scores(np.arange(1))  # The first call builds the ranker's indexes.
    _, scoring = timed(lambda: [scorer.scores(np.array([user])) for user in range(50)])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{n_items:,} items, {kind.__name__}: encoding {encoding:.1f} s, training {training:.1f} "
        f"s, {peak:.2f} GB, one user's scores {scoring * 20:.1f} ms",
        flush=True,
    )


def main():
    parser = options_parser(__doc__, DATASETS)
    parser.add_argument("--catalogues", nargs="+", choices=CATALOGUES, default=list(CATALOGUES))
    parser.add_argument(
        "case", nargs="?", choices=["noise", "recall", "useless", "scale"], default="noise"
    )
    options = parser.parse_args()
    if options.case == "scale":
        for is_private in (True, False):
            for n_items in (20_000, 200_000):
                # A process of its own, for the peak memory.
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    process.submit(scale, n_items, is_private).result()
        return
    measure, names = {
        "noise": (falling_noise, options.catalogues),
        "recall": (recall, options.datasets),
        "useless": (useless_features, ["ml-1m"]),
    }[options.case]
    for name in names:
        with scratch():
            measure(name, options.data)


if __name__ == "__main__":
    main()
