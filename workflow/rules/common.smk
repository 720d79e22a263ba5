"""The plan, and the look-ups through which each rule finds its job in it."""

import os
import re
import shlex
import sys

from snakemake.settings.types import DeploymentMethod

from noisyrec.pipeline.runner import interrupts

if workflow.is_main_process:
    interrupts.end_at_once()  # First, since the imports below take a second.

from noisyrec.config.yaml_file import config_values
from noisyrec.pipeline.plan.grid import STUDY_FILES
from noisyrec.pipeline.plan.resources import demand, is_cheap
from noisyrec.pipeline.cache.source_files import ROOT
from noisyrec.pipeline.runner import launch
from noisyrec.pipeline.runner import slurm
from noisyrec.pipeline.runner.launch import or_exit
from noisyrec.pipeline.runner.watcher import Watcher
from noisyrec.workflow_folder import default_config, workflow_folder

# Snakemake reruns a rule whose command's text changes, so what can vary is in the environment.
RUN_JOB = '"$NOISYREC_PYTHON" -S -P "$NOISYREC_JOB" {log:q} {threads}'
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
os.environ.update(
    NOISYREC_PYTHON="python" if IN_CONDA else sys.executable,
    NOISYREC_JOB=str(workflow_folder() / "workflow" / "scripts" / "job.py"),
    NOISYREC_PACKAGE=str(ROOT.parent),
)

# Snakemake pastes this into shell commands as it is, which fails in a folder with a space.
sys.executable = shlex.quote(sys.executable)

ENVIRONMENT = str(workflow_folder() / "envs" / "environment.yaml")


def load_plan():
    if not workflow.is_main_process and (frozen := launch.frozen_plan()):
        return frozen
    # The GPU profile also says so here, since --config would replace its `device=cuda`.
    device = {"device": "cuda"} if "gpu_trainings" in workflow.global_resources else {}
    files = workflow.overwrite_configfiles or workflow.configfiles or [default_config()]
    # Read again, since Snakemake takes `010` for 8, and `1:5` for 65.
    values = or_exit(config_values, files, workflow.config_settings.config_args or ())
    return or_exit(launch.prepare, values | device, files, workflow.output_settings.dryrun)


def on_cluster():
    """Not known yet while this file is read."""
    return workflow.non_local_exec or workflow.remote_exec


plan = load_plan()
slurm.keep_site_variables()
if workflow.is_main_process:
    watcher = Watcher(workflow, plan)
else:
    slurm.keep_bundle_going(workflow)
# The study's own folder, and the two jobs that write it.
STUDY = str(plan.folder)
[AGGREGATE], [REPORT] = plan.jobs("aggregate"), plan.jobs("report")


wildcard_constraints:
    job="[^/]+",


def inputs_of(job, wanted=""):
    """The recipes' hashes say whether `job` is up to date. File times would not survive a copy."""
    paths = [path for path in job.inputs if re.search(wanted, path)]
    return paths if workflow.is_main_process and job.folder in watcher.pending else ancient(paths)


def outputs_of(*rules):
    """The files of these rules that the job reads."""
    folders = f"^results/_cache/({'|'.join(rules)})/"
    return lambda wildcards: inputs_of(plan.job(wildcards.job), folders)


def downloaded(wildcards):
    """A user's own files are not inputs: their checksums are in the digest, and not their paths."""
    return inputs_of(plan.job(wildcards.job), "/_downloads/")


def written_by(spec):
    return [f"results/_cache/{spec.step}/{{job}}/{name}" for name in (*spec.outputs, "recipe.json")]


def recipes_of(jobs):
    """A job's recipe is written last, and stands for all of its outputs."""
    return [f"{job.folder}/recipe.json" for job in jobs if job.rule != "download"]


def bundle(name):
    """A cluster gets cheap jobs together. On its nodes, that has been decided already."""

    def group(wildcards):
        asked = workflow.is_main_process and on_cluster() and not workflow.dryrun
        return None if asked and not is_cheap(plan.job(wildcards.job), plan) else name

    return group


def need(resource, job=None):
    def amount(wildcards, attempt):
        # On one machine, a job per core keeps the cores busier than threads do.
        if resource == "threads" and not on_cluster():
            return 1
        return getattr(demand(job or plan.job(wildcards.job), attempt), resource)

    return amount
