"""From training rows to each user's list."""


rule train:
    input:
        inputs_of("train"),
    output:
        outputs_of("train"),
    log:
        log_of("train"),
    conda:
        ENVIRONMENT
    threads: threads_of("train")
    resources:
        mem_mb=need("train", "mem_mb"),
        runtime=need("train", "runtime"),
        gpu=need("train", "gpu"),
        gpu_trainings=need("train", "gpu"),
    params:
        order_of("train"),
    script:
        "../scripts/job.py"


rule recommend:
    input:
        inputs_of("recommend"),
    output:
        outputs_of("recommend"),
    log:
        log_of("recommend"),
    group:
        "lists"
    conda:
        ENVIRONMENT
    threads: threads_of("recommend")
    resources:
        mem_mb=need("recommend", "mem_mb"),
        runtime=need("recommend", "runtime"),
    params:
        order_of("recommend"),
    script:
        "../scripts/job.py"


rule rerank:
    input:
        inputs_of("rerank"),
    output:
        outputs_of("rerank"),
    log:
        log_of("rerank"),
    group:
        "lists"
    conda:
        ENVIRONMENT
    threads: threads_of("rerank")
    resources:
        mem_mb=need("rerank", "mem_mb"),
        runtime=need("rerank", "runtime"),
    params:
        order_of("rerank"),
    script:
        "../scripts/job.py"


rule tune:
    input:
        inputs_of("tune"),
    output:
        outputs_of("tune"),
    log:
        log_of("tune"),
    conda:
        ENVIRONMENT
    threads: threads_of("tune")
    resources:
        mem_mb=need("tune", "mem_mb"),
        runtime=need("tune", "runtime"),
    params:
        order_of("tune"),
    script:
        "../scripts/job.py"
