"""Running a study's jobs in this process, without Snakemake's second or more for each."""

import json
from pathlib import Path

import pandas as pd
import yaml

from noisyrec.config.check import check_config
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.plan.grid import plan_study

QUICK = {"study": "s", "epsilons": [], "seeds": [0], "audit": {"trials": 0}}


def plan(**values):
    """Plan a study in the current folder."""
    file = Path("study.yaml")
    file.write_text(yaml.safe_dump(QUICK | values))
    return plan_study(check_config(QUICK | values, [file]))


def pending(**values):
    """Return the rule of each job that a whole run would start."""
    jobs = plan(**values).jobs()
    folders = Freshness(jobs).pending()
    return [job.rule for job in jobs if job.folder in folders]


def run(until="aggregate", **values):
    """Run the jobs up to the last of one rule. `aggregate` costs more than all before it."""
    study, ran = plan(**values), []
    jobs = study.jobs()
    pending = Freshness(jobs).pending()
    for job in jobs[: jobs.index(study.jobs(until)[-1]) + 1]:
        if job.folder in pending:
            run_job(job)
            ran.append(job)
    return Results(study, ran)


class Results:
    def __init__(self, plan, ran):
        self.plan, self.ran = plan, ran
        self.root = Path.cwd()
        self.folder = self.root / plan.folder

    def labels(self, rule):
        return [job.label for job in self.ran if job.rule == rule]

    def table(self, name):
        return pd.read_parquet(self.folder / f"{name}.parquet")

    def stored(self, rule, name, at=0):
        file = self.root / self.plan.jobs(rule)[at].folder / name
        return json.loads(file.read_text()) if file.suffix == ".json" else pd.read_parquet(file)

    def each(self, rule, name):
        return [self.stored(rule, name, at) for at in range(len(self.plan.jobs(rule)))]

    def mean(self, metric, at=0):
        """Return a metric's mean over the users of one evaluation."""
        return self.stored("evaluate", "per_user.parquet", at)[metric].mean()

    def files(self, column, where="seed >= 0"):
        return [
            pd.read_parquet(self.root / path) for path in self.table("runs").query(where)[column]
        ]

    def value(self, metric, group="all", column="value", **keys):
        rows = self.table("summary")
        for key, wanted in (keys | {"metric": metric, "group": group}).items():
            rows = rows[rows[key] == wanted]
        return rows[column].item()
