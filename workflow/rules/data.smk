"""From a ratings file to the rows that models train on."""

from noisyrec.pipeline.specs.privacy import Audit, Perturb
from noisyrec.pipeline.specs.reading import Attributes, Features, Preprocess

for download in plan.jobs("download"):

    rule:
        name:
            "download_" + re.sub(r"\W+", "_", os.path.basename(download.outputs[0]))
        output:
            download.outputs,
        log:
            download.log,
        # Compute nodes often have no network.
        localrule: True
        conda:
            ENVIRONMENT
        shell:
            RUN_JOB


# The other cached steps take their command, environment and resources from this rule.
rule preprocess:
    input:
        ratings=downloaded,
    output:
        written_by(Preprocess),
    log:
        "results/_cache/preprocess/{job}/log.txt",
    benchmark:
        "results/_cache/preprocess/{job}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: need("threads")
    resources:
        mem_mb=need("mem_mb"),
        runtime=need("runtime"),
    shell:
        RUN_JOB


use rule preprocess as attributes with:
    input:
        split=outputs_of("preprocess"),
        attributes=downloaded,
    output:
        written_by(Attributes),
    log:
        "results/_cache/attributes/{job}/log.txt",
    benchmark:
        "results/_cache/attributes/{job}/benchmark.tsv"


use rule preprocess as features with:
    input:
        items_file=downloaded,
    output:
        written_by(Features),
    log:
        "results/_cache/features/{job}/log.txt",
    benchmark:
        "results/_cache/features/{job}/benchmark.tsv"


use rule preprocess as perturb with:
    input:
        split=outputs_of("preprocess"),
        groups=outputs_of("attributes"),
    output:
        written_by(Perturb),
    log:
        "results/_cache/perturb/{job}/log.txt",
    benchmark:
        "results/_cache/perturb/{job}/benchmark.tsv"
    group:
        bundle("perturbations")


use rule preprocess as audit with:
    input:
        split=outputs_of("preprocess"),
        groups=outputs_of("attributes"),
    output:
        written_by(Audit),
    log:
        "results/_cache/audit/{job}/log.txt",
    benchmark:
        "results/_cache/audit/{job}/benchmark.tsv"
