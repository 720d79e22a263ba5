"""What the attacks and the audit cost, and how `targeted` fares against three attackers.

Each job runs in a process of its own on one thread. Seconds are CPU seconds.
"""

import argparse
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scaling import compare, measure_jobs, study, write_rows
from shapes import ML_1M, generate
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

from noisyrec.analysis.results.user_groups import user_groups
from noisyrec.attacks import Truth, attribute
from noisyrec.config.schema import Config
from noisyrec.data.splits.split import Split
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.privacy.mechanisms.one_bit import one_bit
from noisyrec.privacy.mechanisms.targeted import targeted

ATTACKS = ["attribute", "interaction", "user", "relink"]
RR = "randomized-response"


def plan(**changes):
    return plan_study(Config(**study({}, ["Pop-B"], attacks=ATTACKS, mask="original") | changes))


def on_ml_1m(path, **changes):
    return plan(datasets=["ml-1m"], sources={"ml-1m": {"path": path}}, **changes)


def measure(planned, rule, wanted):
    """The jobs of `rule` whose label has `wanted`, after those that they need."""
    by_folder = {job.folder: job for job in planned.jobs()}

    def prepare(job):
        for needed in map(by_folder.get, job.needs):
            if not needed.is_done():
                prepare(needed)
                run_job(needed)

    rows = []
    for job in planned.jobs(rule):
        if wanted in job.label:
            prepare(job)
            rows.append(measure_jobs([job], []).set_axis([job.label]))
    return pd.concat(rows)


def one_run(path):
    """Randomized response at 1 stores 17 times the true rows, so it is the costliest."""
    table = measure(on_ml_1m(path, models=["EASE"], mechanisms=[RR]), "attack", RR)
    table.loc["all"] = table[["start-up s", "s"]].sum()
    return table


def audit(path):
    return measure(on_ml_1m(path, mechanisms=["one-bit", RR]), "audit", "")


def tenfold(_):
    """Generated rows of ML-1M's shape under one-bit, with a gender and seven ages."""
    runs = []
    for times in (1, 10):
        shape = replace(ML_1M, users=times * ML_1M.users, rows=times * ML_1M.rows)
        write_rows(generate(shape))
        users = np.arange(shape.users)
        people = {"user": users, "gender": np.take(["F", "M"], users % 2), "band": users % 7}
        pd.DataFrame(people).to_csv("users.csv", index=False)
        sources = {"data": {"path": "rows.csv", "users": "users.csv", "min_user_interactions": 0}}
        planned = plan(sources=sources)
        new = plan(sources=sources, protocols=["new-users"], attacks=["user"])
        runs.append(pd.concat([measure(one, "attack", "one-bit") for one in (planned, new)]))
    return compare(*runs, ["1x", "10x"])


def attackers(path):
    """Gender from the rows, at epsilon 0.1. The first attacker is that of `targeted`'s authors."""
    planned = on_ml_1m(path)
    [split], [attributes] = planned.jobs("preprocess"), planned.jobs("attributes")
    run_job(split)
    run_job(attributes)
    data = Split(Path(split.folder))
    true, groups = data.part("train"), user_groups(data, attributes.folder)[["gender"]]
    truth = Truth(true, data.part("test"), true, groups.reset_index(drop=True))
    gender, random = groups["gender"].to_numpy(str), np.random.default_rng(0)
    female = gender == "F"
    stored = {"true rows": true, "one-bit": one_bit(true, 0.1, random)}
    for beta in (0.3, 0.6):
        stored[f"targeted, beta {beta}"] = targeted(true, 0.1, random, groups=gender, beta=beta)

    def linear(taught_on, tried_on):
        scores = np.empty(len(female))
        for teachers, tried in StratifiedKFold(shuffle=True, random_state=0).split(female, female):
            fitted = LogisticRegression(class_weight="balanced")
            fitted.fit(normalize(taught_on[teachers]), female[teachers])
            scores[tried] = fitted.decision_function(normalize(tried_on[tried]))
        return scores

    found = {}
    for name, rows in stored.items():
        on_clean, ours = linear(rows, true), next(attribute.from_rows(rows, truth, random))
        found[name] = {
            "tested on true rows: balanced accuracy": balanced_accuracy_score(female, on_clean > 0),
            "tested on stored rows: AUC": roc_auc_score(female, linear(rows, rows)),
            "`attribute`: AUC": roc_auc_score(ours.right_answers, ours.scores),
        }
    return pd.DataFrame(found).T


CASES = {case.__name__: case for case in (one_run, audit, tenfold, attackers)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--ml-1m", type=lambda path: Path(path).absolute(), help="a folder or zip")
    options = parser.parse_args()
    for name in options.cases:
        if name != "tenfold" and not options.ml_1m:
            print(f"Skipping {name}: name a copy of ML-1M with --ml-1m, or ML_1M= for make.")
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            table = CASES[name](options.ml_1m)
        print(name, table.to_markdown(floatfmt=".2f"), "", sep="\n\n", flush=True)


if __name__ == "__main__":
    main()
