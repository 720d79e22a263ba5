"""How each step's time and memory grow with the data, and what a job costs before it starts.

All data is generated. Every step runs as the workflow runs it, in a process of its own on one
thread. Seconds are CPU seconds without start-up; memory is the process's peak.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
from shapes import LASTFM, LASTFM_PRESETS, ML_1M, ML_1M_PRESETS, Shape, generate

from noisyrec.config.schema import Config
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.pipeline.plan.resources import demand
from noisyrec.workflow_folder import workflow_folder

MODELS = ["ENMF", "LightGCN", "MultVAE"]
LASTFM_360K = Shape(359_347, 294_000, 17_500_000)
LFM_USER_GROUPS, EVENTS = Shape(3_000, 352_805, 1_755_361), 28_718_087
JOB = """
import json, pickle, sys, time
from importlib import import_module
from noisyrec.pipeline.cache.execute import execute
job = pickle.load(sys.stdin.buffer)
import_module("noisyrec.pipeline.steps." + job.spec.step)
ready = time.process_time()
execute(job, int(sys.argv[1]))
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(json.dumps([ready, time.process_time() - ready, int(peak) * 1024 / 1e9]))
"""


def study(presets, models, **changes):
    source = {"path": "rows.csv", "min_user_interactions": 0}
    return {
        "study": "bench",
        "datasets": ["data"],
        "sources": {"data": source},
        "models": models,
        "hyperparameters": presets,
        "epsilons": [1],
        "seeds": [0],
        "training": {"epochs": 1},
    } | changes


def write_rows(rows):
    users, items = pairs(rows)
    pd.DataFrame({"user": users, "item": items, "rating": 1}).to_csv("rows.csv", index=False)


def measure_jobs(jobs, models, threads=1):
    """Each step's start-up, CPU seconds, peak GB, and the GB that it would ask SLURM for."""
    measured = {}
    for job in jobs:
        done = subprocess.run(
            [sys.executable, "-c", JOB, str(threads)],
            input=pickle.dumps(job),
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
        )
        if done.returncode:
            sys.exit(done.stderr.decode())
        step = " ".join([job.rule, *(model for model in models if model in job.label)])
        measured[step] = [*json.loads(done.stdout), demand(job, 1).mem_mb / 1000]
    return pd.DataFrame.from_dict(measured, "index", columns=["start-up s", "s", "GB", "asks GB"])


def measure_steps(rows, presets, models, **changes):
    """A step that runs twice is listed as it ran under `one-bit`."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_rows(rows)
        return measure_jobs(plan_study(Config(**study(presets, models, **changes))).jobs(), models)


def compare(first, second, names):
    table = pd.concat([first, second.drop(columns="start-up s")], axis=1, keys=names)
    table.columns = [f"{name}: {column}" for name, column in table.columns]
    return table.assign(**{f"{unit} ratio": second[unit] / first[unit] for unit in ("s", "GB")})


def tenfold(models):
    big = replace(ML_1M, users=10 * ML_1M.users, rows=10 * ML_1M.rows)
    runs = [measure_steps(generate(shape), ML_1M_PRESETS, models) for shape in (ML_1M, big)]
    return compare(*runs, ["1x", "10x"])


def lastfm(models):
    schedule = {"epochs": 2, "checkpoint_seconds": 0}
    return measure_steps(generate(LASTFM), LASTFM_PRESETS, models, training=schedule)


def huge_user(models):
    """50,000 users with 5 items each; 50,000 more rows go to them all, or to one more user."""
    size = 50_000
    small = Shape(size, size, 5 * size)
    users, items = pairs(generate(small))
    skewed = from_pairs(np.r_[users, [size] * size], np.r_[items, range(size)], (size + 1, size))
    even = generate(replace(small, rows=6 * size))
    narrow = {"MultVAE": {"mlp_hidden_size": [64]}}  # The point is the skew, not the width.
    runs = [measure_steps(rows, narrow, models) for rows in (even, skewed)]
    return compare(*runs, ["even", "one user"])


def lastfm_360k(_):
    """One fold of 5,000 test users, with the dataset's own layout, presets and length of ids."""
    users, items = pairs(generate(LASTFM_360K))
    plays = np.random.default_rng(0).geometric(0.005, len(users))
    cells = pd.DataFrame({"u": users, "i": items, "plays": plays})
    models = ["Pop-B", "II-B", "UU-B"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = duckdb.from_df(cells).project(
            "sha1(u::TEXT), md5(i::TEXT)::UUID, 'artist ' || i, plays"
        )
        rows.write_csv("plays.tsv", sep="\t", header=False)
        source = {"datasets": ["lastfm-360k"], "sources": {"lastfm-360k": {"path": "plays.tsv"}}}
        fold = {"protocols": ["user-folds"], "user_folds": {"folds": 1, "test_users": 5000}}
        config = Config(**study({}, models, epsilons=[], **source, **fold))
        return measure_jobs(plan_study(config).jobs(), models)


def events(_):
    """Preprocessing as many events as LastFM User Groups has, on two threads."""
    users, items = pairs(generate(LFM_USER_GROUPS))
    random = np.random.default_rng(0)
    weights = random.lognormal(sigma=1.5, size=len(users))
    repeats = 1 + random.multinomial(EVENTS - len(users), weights / weights.sum())
    at = random.permutation(np.repeat(np.arange(len(users), dtype=np.int32), repeats))
    cells = pd.DataFrame({"u": users[at] * 15_013, "i": items[at] * 9, "n": at})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = duckdb.from_df(cells).project("u, i, 7 * n, 17 * n, 1385212958 - n")
        rows.write_csv("user_events.txt", sep="\t", header=False)
        source = {"datasets": ["lfm-user-groups"], "sources": {"lfm-user-groups": {"path": "."}}}
        start = time.perf_counter()
        jobs = plan_study(Config(**study({}, ["ENMF"], **source))).jobs("preprocess")
        return measure_jobs(jobs, [], threads=2).assign(**{"wall s": time.perf_counter() - start})


def dry_run(_):
    """The paper's grid of 360 trainings."""
    with tempfile.TemporaryDirectory() as folder:
        config = workflow_folder() / "studies" / "muellner2024.yaml"
        command = [sys.executable, "-m", "snakemake", "-n", "-s", workflow_folder() / "Snakefile"]
        start = time.perf_counter()
        subprocess.run(
            [*command, "-d", folder, "--configfile", config], check=True, capture_output=True
        )
        return pd.DataFrame({"wall s": time.perf_counter() - start}, ["360 trainings"])


CASES = {case.__name__: case for case in (dry_run, tenfold, lastfm, huge_user, events, lastfm_360k)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    options = parser.parse_args()
    for name in options.cases:
        print(
            name,
            CASES[name](options.models).to_markdown(floatfmt=".2f"),
            "",
            sep="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
