"""A release of Hybrid: its recall beside the study's, and how long it takes to make.

The study runs under `new-users`. The release's file holds only that study's training users, and it
serves the test users' profiles.
"""

import time
from pathlib import Path

import numpy as np
from real_data import SPARSE, checked, items_file, options_parser, recalls, run, scratch, source_of

import noisyrec
from noisyrec.config.locations import data_files
from noisyrec.config.source import Source
from noisyrec.data.items.item_file import read_item_file
from noisyrec.data.sources import load_rows, with_guesses
from noisyrec.release.command import release
from noisyrec.release.request import Request


def released(name, source, epsilon, folder):
    """Return the release, and its seconds."""
    plan = {"total_epsilon": 1e3, "public_catalogue": True}
    files = data_files(name, Source(**source))
    source = with_guesses(source, load_rows(files.rows.values()).guesses)
    if "items" in source:
        source = with_guesses(source, read_item_file(files.catalogue, source["features"]).guesses)
    config = checked(name, source, models=["Hybrid"], epsilons=[], release=plan)
    start, first = time.perf_counter(), not config.release.ledger.exists()
    release(config, Request(name, "holdout", "Hybrid", epsilon), Path(folder), first)
    return noisyrec.load_release(folder), time.perf_counter() - start


def recall(name, data, epsilons):
    source = source_of(name, data)
    study = run(
        checked(name, source, models=["Hybrid"], epsilons=epsilons, protocols=["new-users"])
    )
    rows = study.split()
    rows.query("part == 'train'")[["user", "item"]].to_csv("train.csv", index=False)
    own = (source if name in SPARSE else items_file(study)) | {"path": "train.csv"}
    own["min_user_interactions"] = 0
    targets, profiles = (
        rows[rows["part"] == part].groupby("user")["item"].agg(set) for part in ("test", "profile")
    )
    histories = [profiles.get(user, set()) for user in targets.index]
    for epsilon in epsilons:
        found = []
        for number in range(3):
            served, _ = released("own", own, epsilon, f"release-{epsilon}-{number}")
            lists = zip(served.recommend(histories), targets, strict=True)
            found.append(np.mean([len(wanted & set(top)) / len(wanted) for top, wanted in lists]))
        print(
            f"{name}, ε = {epsilon:g}, {len(targets):,} users: the study has "
            f"{recalls(study).loc['Hybrid', epsilon].item():.4f}, and three releases "
            f"{np.mean(found):.4f} ({min(found):.4f} to {max(found):.4f})",
            flush=True,
        )


def speed(name, data, epsilons):
    for epsilon in epsilons:
        served, seconds = released(name, source_of(name, data), epsilon, f"release-{epsilon}")
        print(
            f"{name}, ε = {epsilon:g}: {len(served.items):,} items in {seconds:.1f} s", flush=True
        )


def main():
    parser = options_parser(__doc__, ["ml-1m", *SPARSE])
    parser.add_argument("case", choices=["recall", "speed"])
    parser.add_argument("--epsilons", nargs="+", type=float, default=[1, 10])
    options = parser.parse_args()
    for name in options.datasets:
        with scratch():
            (recall if options.case == "recall" else speed)(name, options.data, options.epsilons)


if __name__ == "__main__":
    main()
