"""How often two copies of a mechanism are told apart, and how often a worse one is.

EASE runs on MovieLens 100K with many seeds. Each seed has noise of its own, so two sets of seeds
that share none are two copies of a mechanism with independent noise. A trial draws such sets, and
tests every group and metric between them as a study does.
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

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

    def figures(mechanism, seeds):
        tables, spreads = zip(*(runs[mechanism][seed] for seed in seeds), strict=True)
        return cell_figures(dict(enumerate(tables)), spreads, groups, 30)

    print("mechanism, other, seeds: tests; the trials in which any holds, and recall's does")
    for pair in PAIRS:
        for n_seeds in (2, 3, 5):
            found = []
            for _ in range(options.trials):
                seeds = random.choice(options.seeds, (2, n_seeds), replace=False)
                table = contrast(*map(figures, pair, seeds)).assign(protocol="holdout")
                holds = table[corrected(table) < LEVEL]
                found.append(
                    [len(holds), len(holds.query("group == 'all' and metric == 'recall'"))]
                )
            any_holds, recall_holds = np.count_nonzero(found, axis=0) / options.trials
            tests = table["p_uncorrected"].count()
            print(
                f"{', '.join(pair)}, {n_seeds}: {tests}; {any_holds:.0%}, {recall_holds:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
