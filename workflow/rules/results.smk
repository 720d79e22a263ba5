"""From lists to metrics, tables and figures."""


rule evaluate:
    input:
        inputs_of("evaluate"),
    output:
        outputs_of("evaluate"),
    log:
        log_of("evaluate"),
    group:
        "evaluations"
    conda:
        ENVIRONMENT
    threads: threads_of("evaluate")
    resources:
        mem_mb=need("evaluate", "mem_mb"),
        runtime=need("evaluate", "runtime"),
    params:
        order_of("evaluate"),
    script:
        "../scripts/job.py"


rule aggregate:
    input:
        inputs_of("aggregate"),
    output:
        plan.jobs("aggregate")[0].outputs,
    log:
        log_of("aggregate"),
    conda:
        ENVIRONMENT
    threads: threads_of("aggregate")
    resources:
        mem_mb=need("aggregate", "mem_mb"),
        runtime=need("aggregate", "runtime"),
    params:
        order_of("aggregate"),
    script:
        "../scripts/job.py"


rule exhibit:
    input:
        inputs_of("exhibit"),
    output:
        [directory(path) for path in plan.jobs("exhibit")[0].outputs[:2]],
        plan.jobs("exhibit")[0].outputs[2:],
    log:
        log_of("exhibit"),
    conda:
        ENVIRONMENT
    threads: threads_of("exhibit")
    resources:
        mem_mb=need("exhibit", "mem_mb"),
        runtime=need("exhibit", "runtime"),
    params:
        order_of("exhibit"),
    script:
        "../scripts/job.py"
