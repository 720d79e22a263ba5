"""What does differential privacy do to recommendations, and to whom? See README.md."""

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/step.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/privacy.smk"
include: "workflow/rules/results.smk"


rule all:
    """Run the whole study, up to its report."""
    default_target: True
    input:
        recipes_of(plan.jobs()),
