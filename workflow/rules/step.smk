"""The base rule, from which the others take their log, environment, resources and command."""


rule step:
    """Serve as the base of the other rules. It has no job of its own."""
    pathvars:
        step="step",
    log:
        "results/_cache/<step>/{job}/log.txt",
    benchmark:
        "results/_cache/<step>/{job}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: need("threads")
    resources:
        mem_mb=need("mem_mb"),
        runtime=need("runtime"),
    shell:
        RUN_JOB
