"""The study's plan, and the functions with which a rule looks up its job in it.

The plan lists every job that the config asks for. The wildcard `{job}` is a job's name there: its
dataset, model, mechanism and seed, followed by a digest of all that can change its result.
"""

import re
from pathlib import Path

from noisyrec.pipeline.runner import interrupts

if workflow.is_main_process:
    interrupts.end_at_once()  # First, since the imports below take a second.

from noisyrec.pipeline.plan.resources import demand, is_cheap
from noisyrec.pipeline.runner.watcher import attach
from noisyrec.workflow_folder import workflow_folder

# A cluster's node has the plan, and no watcher.
plan, watcher = attach(workflow, closing="noisyrec.release.closing:completed")
# The study's own folder, and the two jobs that write it.
STUDY = str(plan.folder)
[AGGREGATE], [REPORT] = plan.jobs("aggregate"), plan.jobs("report")
ENVIRONMENT = str(workflow_folder() / "envs" / "environment.yaml")
# This runs workflow/scripts/job.py, which calls `run` in noisyrec/pipeline/steps/<rule>.py.
# Snakemake reruns a rule whose command changes, so the two paths come from the environment.
RUN_JOB = '"$NOISYREC_PYTHON" -S -P "$NOISYREC_JOB" {log:q} {threads}'


wildcard_constraints:
    job="[^/]+",


def inputs_of(job, pattern=""):
    """Return the job's input files that match `pattern`.

    File times would not survive a copy, so the hashes in the recipes say whether a job is up to
    date. If it is, its inputs are marked as ancient.
    """
    paths = [path for path in job.inputs if re.search(pattern, path)]
    return paths if watcher and job.folder in watcher.pending else ancient(paths)


def outputs_of(*rules):
    """Give a job those files of these rules that it reads. There may be none."""
    folders = f"^results/_cache/({'|'.join(rules)})/"
    return lambda wildcards: inputs_of(plan.job(wildcards.job), folders)


def downloaded(wildcards):
    """Give a job its downloads. A user's own files are no inputs: the digest has their checksums."""
    return inputs_of(plan.job(wildcards.job), "^results/_downloads/")


def written_by(spec):
    """List the files that a step writes. They are named in noisyrec/pipeline/specs/."""
    return [f"results/_cache/{spec.step}/{{job}}/{name}" for name in (*spec.outputs, "recipe.json")]


def recipes_of(jobs):
    """List the jobs' recipes. Each is written last, and stands for all of its job's outputs."""
    return [f"{job.folder}/recipe.json" for job in jobs if job.rule != "download"]


def on_cluster():
    """Say whether jobs go to a cluster, which is not known yet while the rules are read."""
    return workflow.non_local_exec or workflow.remote_exec


def bundle(name):
    """Send a rule's cheap jobs to a cluster together. On its nodes, that is settled already."""

    def group(wildcards):
        asked = watcher and on_cluster() and not workflow.dryrun
        return None if asked and not is_cheap(plan.job(wildcards.job), plan) else name

    return group


def need(resource, job=None):
    """Estimate a job's need of a resource. It doubles with each attempt."""

    def amount(wildcards, attempt):
        # On one machine, a job per core keeps the cores busier than threads do.
        if resource == "threads" and not on_cluster():
            return 1
        return getattr(demand(job or plan.job(wildcards.job), attempt), resource)

    return amount
