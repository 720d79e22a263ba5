"""How often two copies of a mechanism are told apart, and how often a worse one is.

EASE runs on MovieLens 100K with many seeds. Each seed has noise of its own, so two sets of seeds
that share none are two copies of a mechanism with independent noise. A trial draws such sets, and
tests every group and metric between them as a study does.
"""

import argparse
import os
from collections import defaultdict
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.analysis.statistics.contrasts import LEVEL, contrast, corrected
from noisyrec.analysis.statistics.summary import cell_figures
from noisyrec.config.check import check_config
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.pipeline.tables.stored import read
from noisyrec.pipeline.tables.users import Users

HALF = """
from noisyrec.privacy.mechanisms.one_bit import one_bit

def half(rows, epsilon, random):
    rows = one_bit(rows, epsilon, random)
    rows.data *= random.random(rows.nnz) < 0.5
    return rows
"""
STUDY = {"study": "copies", "datasets": ["ml-100k"], "models": ["EASE"], "epsilons": [2]}
STUDY |= {"mechanisms": ["one-bit", "central-user", "mine:half"], "audit": {"trials": 0}}
# The sets of seeds to draw from, and the pairs of cells in a trial, as in a study of three ε.
SETS, CONTRASTS = 40, 3
PAIRS = [("one-bit", "one-bit"), ("central-user", "central-user"), ("mine:half", "one-bit")]


def measured_runs(n_seeds):
    """Return each mechanism's runs, as their users' metrics and their spread, and the groups."""
    Path("mine.py").write_text(HALF)
    plan = plan_study(check_config(STUDY | {"seeds": list(range(n_seeds))}, [Path("study.yaml")]))
    *steps, aggregate, _ = plan.jobs()
    pending = Freshness(steps).pending()
    for job in steps:
        if job.folder in pending:
            run_job(job)
    users, runs = Users(aggregate.spec), defaultdict(list)
    for run in aggregate.spec.runs:
        table = users.metrics(run)
        runs[run.cell.mechanism].append((table, read(run.evaluation, "spread")))
    return runs, users.groups(run.cell, table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a working folder, which keeps the runs")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    runs, groups = measured_runs(options.seeds)
    random = np.random.default_rng(0)

    @cache
    def figures(mechanism, seeds):
        tables, spreads = zip(*(runs[mechanism][seed] for seed in seeds), strict=True)
        return cell_figures(dict(enumerate(tables)), spreads, groups, 30)

    print("mechanism, other, seeds: tests; the studies in which any holds, and every recall does")
    for n_seeds in (2, 3, 5):
        sets = [tuple(random.choice(options.seeds, n_seeds, replace=False)) for _ in range(SETS)]
        apart = [two for two in permutations(sets, 2) if set(two[0]).isdisjoint(two[1])]
        for pair in PAIRS:
            found = []
            for _ in range(options.trials):
                drawn = random.choice(len(apart), CONTRASTS, replace=False)
                each = [contrast(*map(figures, pair, apart[at])) for at in drawn]
                table = pd.concat(each, ignore_index=True).assign(protocol="holdout")
                holds = table[corrected(table) < LEVEL]
                recalls = holds.query("group == 'all' and metric == 'recall'")
                found.append([len(holds) > 0, len(recalls) == CONTRASTS])
            shares = ", ".join(f"{share:.0%}" for share in np.mean(found, axis=0))
            print(f"{', '.join(pair)}, {n_seeds}: {len(table)}; {shares}", flush=True)


if __name__ == "__main__":
    main()
