"""What does differential privacy do to recommendations, and to whom? See README.md."""

import atexit

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/central.smk"
include: "workflow/rules/attacks.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        [path for job in plan.jobs() if job.rule != "download" for path in job.kept_outputs],


onstart:
    or_exit(launch.start, plan, on_cluster())


onsuccess:
    # At exit, so that it comes after Snakemake's own last lines.
    atexit.register(print, f"Report: {plan.folder.absolute() / 'report.html'}")


onerror:
    launch.report_failure(launch.describe_failure(plan))
