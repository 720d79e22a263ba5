"""From lists to metrics, tables and figures."""

from noisyrec.pipeline.plan.grid import STUDY_FILES
from noisyrec.pipeline.specs.models import Evaluate


use rule step as evaluate with:
    """Measure one run's lists for each user."""
    pathvars:
        step="evaluate",
    input:
        split=outputs_of("preprocess"),
        lists=outputs_of("recommend", "rerank"),
    output:
        written_by(Evaluate),
    group:
        bundle("evaluations")


use rule step as aggregate with:
    """Gather all runs into the study's stored tables, with intervals, tests and the decision."""
    pathvars:
        step="aggregate",
    input:
        steps=lambda _: inputs_of(AGGREGATE, "recipe.json$"),
    output:
        # As updates, or Snakemake would delete the earlier results before there are new ones.
        tables=[update(f"{STUDY}/{name}") for name in STUDY_FILES],
        stamp=f"{STUDY}/.done",
        recipe=f"{AGGREGATE.folder}/recipe.json",
    log:
        AGGREGATE.log,
    benchmark:
        f"{AGGREGATE.folder}/benchmark.tsv"
    threads: need("threads", AGGREGATE)
    resources:
        mem_mb=need("mem_mb", AGGREGATE),
        runtime=need("runtime", AGGREGATE),


use rule step as report with:
    """Write the report and the decision, and with them the folders tables/ and figures/."""
    pathvars:
        step="report",
    input:
        tables=lambda _: inputs_of(REPORT),
    output:
        page=report(f"{STUDY}/report.html"),
        decision=f"{STUDY}/decision.txt",
        recipe=f"{REPORT.folder}/recipe.json",
    log:
        REPORT.log,
    benchmark:
        f"{REPORT.folder}/benchmark.tsv"
    threads: need("threads", REPORT)
    resources:
        mem_mb=need("mem_mb", REPORT),
        runtime=need("runtime", REPORT),


# Which tables and figures there are depends on the results, so `report` cannot list them. These
# two rules have no command. Their outputs are updates, or Snakemake would delete them first.
rule exhibit:
    """Let one table or figure be a target, or the input of another rule."""
    input:
        report=recipes_of([REPORT]),
    output:
        update(f"{STUDY}/{{folder,tables|figures}}/{{name}}"),


rule exhibits:
    """Let the folder of all tables, or of all figures, be a target."""
    input:
        report=recipes_of([REPORT]),
    output:
        update(directory(f"{STUDY}/{{folder,tables|figures}}")),
