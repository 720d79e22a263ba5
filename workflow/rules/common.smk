"""The plan, and the look-ups through which each rule finds its job in it."""

import os
import shlex
import sys

from noisyrec.errors import UserError
from noisyrec.plan import launch
from noisyrec.plan.job import CACHE, CACHED_OUTPUTS, LOG
from noisyrec.plan.resources import demand
from noisyrec.plan.sources import ROOT

# Snakemake pastes this into shell commands as it is, which fails in a folder with a space.
sys.executable = shlex.quote(sys.executable)

ENVIRONMENT = os.path.join(workflow.basedir, "envs", "environment.yaml")


def or_exit(action, *arguments):
    try:
        return action(*arguments)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(1)  # Snakemake prints a traceback for any exception, SystemExit too.


def load_plan():
    if not workflow.is_main_process and (frozen := launch.frozen_plan()):
        return frozen
    # The GPU profile also says so here, since --config would replace its `device=cuda`.
    device = {"device": "cuda"} if "gpu_trainings" in workflow.global_resources else {}
    files = workflow.overwrite_configfiles or workflow.configfiles
    return or_exit(launch.prepare, config | device, files)


def on_cluster():
    """Not known yet while this file is read."""
    return workflow.non_local_exec or workflow.remote_exec


plan = load_plan()


wildcard_constraints:
    job="[^/]+",


def job_of(step):
    """A rule has many cached jobs, named by a wildcard, or one job for the whole study."""
    if step in CACHED_OUTPUTS:
        return lambda wildcards: plan.job(step, wildcards.job)
    return lambda wildcards: plan.jobs(step)[0]


def order(job):
    """Plain data, because a job in a conda environment has yet to find the package."""
    return {"job": vars(job), "package_path": str(ROOT.parent)}


def order_of(step):
    return lambda wildcards: order(job_of(step)(wildcards))


def inputs_of(step):
    # The digest in a path says whether it is current; its time stamp says nothing.
    return lambda wildcards: ancient(job_of(step)(wildcards).inputs)


def outputs_of(step):
    return [f"{CACHE}/{step}/{{job}}/{name}" for name in CACHED_OUTPUTS[step]]


def log_of(step):
    return f"{CACHE}/{step}/{{job}}/{LOG}" if step in CACHED_OUTPUTS else plan.jobs(step)[0].log


def need(step, resource):
    return lambda wildcards, attempt: getattr(demand(job_of(step)(wildcards), attempt), resource)


def threads_of(step):
    # On one machine, a job per core keeps the cores busier than threads do.
    return lambda wildcards, attempt: (
        need(step, "threads")(wildcards, attempt) if on_cluster() else 1
    )
