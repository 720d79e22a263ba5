"""From a file of MovieLens 20M's shape to the report, by `noisyrec init` and `noisyrec run`.

The data is generated. Memory is the peak of all the run's processes together.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from shapes import Shape, generate

from noisyrec.data.matrix import pairs

ML_20M = Shape(138_000, 27_000, 20_000_000)
TASTES = 4
NOISYREC = [sys.executable, "-c", "from noisyrec.cli import main; main()"]


def write_data(shape):
    """Users rate the items of their own taste higher, so that there is something to learn."""
    users, items = pairs(generate(shape))
    random = np.random.default_rng(0)
    liked = users % TASTES == items % TASTES
    halves = np.clip(np.round(random.normal(6.2 + 3 * liked, 2)), 1, 10)
    rows = {"userId": users, "movieId": items, "rating": halves / 2}
    pyarrow.csv.write_csv(pa.table(rows), "ratings.csv")
    everyone = np.arange(shape.users)
    gender = np.where(random.random(shape.users) < 0.2 + 0.2 * (everyone % 2), "F", "M")
    people = {"userId": everyone, "gender": gender, "age": random.integers(15, 70, shape.users)}
    pd.DataFrame(people).to_csv("users.csv", index=False)


def measure(*arguments):
    start, before, peak = time.perf_counter(), os.times(), 0
    process = psutil.Popen([*NOISYREC, *arguments])
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
        time.sleep(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return {"wall s": time.perf_counter() - start, "CPU s": cpu, "GB": peak / 1e9}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", default="2")
    parser.add_argument("--folder", type=Path, help="keep the data and the results there")
    options = parser.parse_args()
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(options.folder or scratch):
        write_data(ML_20M)
        measured = {
            "init": measure("init", "ratings.csv", "--users", "users.csv"),
            "run": measure("run", "--cores", options.cores),
        }
    print(pd.DataFrame(measured).T.round(1))


if __name__ == "__main__":
    main()
