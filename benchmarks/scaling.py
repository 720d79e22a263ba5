"""How each step's time and memory grow with the data, and what a job costs before it starts.

All data is generated. Every step runs as the workflow runs it, in a process of its own on one
thread. Seconds are CPU seconds without start-up; memory is the process's peak.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from shapes import LASTFM, LASTFM_PRESETS, ML_1M, ML_1M_PRESETS, Shape, generate

from noisyrec.cli import workflow_folder
from noisyrec.config.schema import Config
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.plan.grid import plan_study
from noisyrec.plan.resources import demand

MODELS = ["ENMF", "LightGCN", "MultVAE"]
JOB = """
import json, sys, time
from importlib import import_module
import snakemake.iocontainers, snakemake.logging, snakemake.script
from noisyrec.plan.execute import execute
from noisyrec.plan.job import Job
job = Job(**json.load(sys.stdin))
import_module("noisyrec.steps." + job.rule)
ready = time.process_time()
execute(job)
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


def measure_steps(rows, presets, models, **changes):
    """Each step under `one-bit`: start-up, seconds, peak GB, and the GB it would ask SLURM for."""
    measured = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_rows(rows)
        for job in plan_study(Config(**study(presets, models, **changes))).jobs():
            done = subprocess.run(
                [sys.executable, "-c", JOB],
                input=json.dumps(asdict(job)),
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                sys.exit(done.stderr)
            step = " ".join([job.rule, *(model for model in models if model in job.label)])
            measured[step] = [*json.loads(done.stdout), demand(job, 1).mem_mb / 1000]
    return pd.DataFrame.from_dict(measured, "index", columns=["start-up s", "s", "GB", "asks GB"])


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


def dry_run(models):
    """The paper's grid of 360 trainings, with one file standing in for its three datasets."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_rows(generate(ML_1M))
        sources = {name: {"path": "rows.csv"} for name in "abc"}
        grid = {"epsilons": [5, 4, 3, 2, 1, 0.1, 0.01], "seeds": [0, 1, 2, 3, 4]}
        config = study({}, models, datasets=list(sources), sources=sources, **grid)
        Path("config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "snakemake", "-n", "-s", workflow_folder() / "Snakefile"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return pd.DataFrame(
            {"wall s": time.perf_counter() - start}, [f"{120 * len(models)} trainings"]
        )


CASES = {case.__name__: case for case in (dry_run, tenfold, lastfm, huge_user)}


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
