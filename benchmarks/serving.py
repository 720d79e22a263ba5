"""Serving Hybrid: how long a load and a list take, all of globo's lists, and a shop's routine.

Each case goes through the real commands. Times are CPU seconds, which other load changes least.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import scratch

import noisyrec

LOAD = "import noisyrec; noisyrec.load_release('model').recommend([])"


def timed(*words):
    """Run a program, and print what it took."""
    start, process = time.perf_counter(), subprocess.Popen(list(map(str, words)))
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, words
    print(
        f"--> {used.ru_utime + used.ru_stime:.2f} CPU s, {time.perf_counter() - start:.2f} s in "
        f"all, {used.ru_maxrss / 1e6:.2f} GB",
        flush=True,
    )


def command(*words):
    print("$ noisyrec", *words, flush=True)
    timed(Path(sys.executable).with_name("noisyrec"), *words)


def release(ratings, items=None, *more):
    listed = ["--items", items, "--public-catalogue", "yes"] if items else []
    command("init", ratings, *listed)
    command("release", "--to", "model", "--first", "--model", "Hybrid", *more)


def time_lists(folder):
    served, random = noisyrec.load_release(folder), np.random.default_rng(0)
    items = np.array(served.items, object)
    histories = random.choice(items, (200, 20)).tolist()
    half = random.random(len(items)) < 0.5
    filters = {
        "no filter": {},
        "100 ids excluded": {"exclude": random.choice(items, 100).tolist()},
        "only half, as a list": {"only": items[half].tolist()},
        "only half, as an array": {"only": half},
    }
    for name, arguments in filters.items():
        seconds = []
        for history in histories:
            start = time.process_time()
            served.recommend(history, **arguments)
            seconds.append(time.process_time() - start)
        print(
            f"{len(items):,} items, {name}: a list takes {1e3 * np.median(seconds):.2f} ms, and "
            f"the first {1e3 * seconds[0]:.0f} ms",
            flush=True,
        )


def lists(data):
    """Yelp's catalogue, grown by copies of its items whose ids are new."""
    release(data / "yelp" / "interactions.csv.gz", data / "yelp" / "items.csv.gz")
    items = pd.read_csv(data / "yelp" / "items.csv.gz", dtype=str)
    for size in (25_000, 1_000_000):
        copies = items.sample(size - len(items), replace=True, random_state=0)
        copies.iloc[:, 0] = [f"copy-{number}" for number in range(len(copies))]
        pd.concat([items, copies]).to_parquet("more.parquet", index=False)
        Path("model").rename(f"before-{size}")
        command("add-items", f"before-{size}", "more.parquet", "--to", "model")
        print("Starting Python, the import, the load and one list:", flush=True)
        timed(sys.executable, "-c", LOAD)
        time_lists("model")


def globo(data):
    ratings = data / "globo" / "interactions.csv.gz"
    clicked = pd.read_csv(ratings, usecols=["item"]).drop_duplicates()
    clicked.to_csv("items.csv", index=False)  # So that every list is chosen among all its items.
    release(ratings, "items.csv", "--as-of", "2017-10-17")
    command("recommend", "model", ratings, "--to", "lists.parquet", "--cores", "2")


def shop(data):
    """The first catalogue lacks the items that nobody had bought by the release's day."""
    ratings, items = (
        data / "online-retail" / f"{name}.csv.gz" for name in ("interactions", "items")
    )
    day = "2011-11-01"
    rows, catalogue = pd.read_csv(ratings, dtype={"item": str}), pd.read_csv(items, dtype=str)
    earlier = rows[rows["time"] < pd.Timestamp(day).timestamp()]
    earlier.to_csv("orders.csv", index=False)
    catalogue[catalogue["item"].isin(earlier["item"])].to_csv("items.csv", index=False)
    release("orders.csv", "items.csv", "--as-of", day)
    command("add-items", "model", items, "--to", "model-2")
    command("recommend", "model-2", "orders.csv", "--to", "lists.parquet")
    command("compare", ratings, "--since", day, "model", "model-2", "lists.parquet")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["lists", "globo", "shop"])
    parser.add_argument("--data", type=Path, default="../shared/data")
    options = parser.parse_args()
    data = options.data.absolute()
    with scratch():
        globals()[options.case](data)


if __name__ == "__main__":
    main()
