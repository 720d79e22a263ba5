"""From a ratings file to the rows that models train on."""

for download in plan.jobs("download"):

    rule:
        name:
            f"download_{download.digest}"
        output:
            download.outputs,
        log:
            download.log,
        # Compute nodes often have no network.
        localrule: True
        conda:
            ENVIRONMENT
        params:
            order(download),
        script:
            "../scripts/job.py"


rule preprocess:
    input:
        inputs_of("preprocess"),
    output:
        outputs_of("preprocess"),
    log:
        log_of("preprocess"),
    conda:
        ENVIRONMENT
    threads: threads_of("preprocess")
    resources:
        mem_mb=need("preprocess", "mem_mb"),
        runtime=need("preprocess", "runtime"),
    params:
        order_of("preprocess"),
    script:
        "../scripts/job.py"


rule perturb:
    input:
        inputs_of("perturb"),
    output:
        outputs_of("perturb"),
    log:
        log_of("perturb"),
    group:
        "perturbations"
    conda:
        ENVIRONMENT
    threads: threads_of("perturb")
    resources:
        mem_mb=need("perturb", "mem_mb"),
        runtime=need("perturb", "runtime"),
    params:
        order_of("perturb"),
    script:
        "../scripts/job.py"


rule attributes:
    input:
        inputs_of("attributes"),
    output:
        outputs_of("attributes"),
    log:
        log_of("attributes"),
    conda:
        ENVIRONMENT
    threads: threads_of("attributes")
    resources:
        mem_mb=need("attributes", "mem_mb"),
        runtime=need("attributes", "runtime"),
    params:
        order_of("attributes"),
    script:
        "../scripts/job.py"


rule audit:
    input:
        inputs_of("audit"),
    output:
        outputs_of("audit"),
    log:
        log_of("audit"),
    conda:
        ENVIRONMENT
    threads: threads_of("audit")
    resources:
        mem_mb=need("audit", "mem_mb"),
        runtime=need("audit", "runtime"),
    params:
        order_of("audit"),
    script:
        "../scripts/job.py"
