"""What does differential privacy do to recommendations, and to whom? See README.md."""

import atexit

from snakemake.utils import min_version

min_version("9.27")

# --configfile would be merged into the default, which would leak the default's settings.
if not workflow.overwrite_configfiles:

    configfile: "config.yaml" if os.path.exists("config.yaml") else f"{workflow.basedir}/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        ancient([output for job in plan.jobs() if job.rule != "download" for output in job.outputs]),


onstart:
    or_exit(launch.start, plan, on_cluster())


onsuccess:
    # At exit, so that it comes after Snakemake's own last lines.
    atexit.register(print, f"Report: {plan.folder.absolute() / 'report.html'}")


onerror:
    print(launch.describe_failure(plan), file=sys.stderr)
