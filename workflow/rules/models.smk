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
        gpu=int(plan.device == "cuda"),
        gpu_trainings=int(plan.device == "cuda"),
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
