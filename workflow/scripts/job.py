"""Every rule's script. The job names its step, and carries its settings."""

from noisyrec.plan.execute import execute

execute(snakemake.params.job, snakemake.threads)
