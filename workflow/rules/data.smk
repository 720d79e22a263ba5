"""From a ratings file to a split, groups of users and features of items."""

from noisyrec.pipeline.specs.reading import Attributes, Features, Preprocess

for download in plan.jobs("download"):

    rule:
        """Fetch one file of a built-in dataset, and check its checksum."""
        name:
            "download_" + re.sub(r"\W+", "_", Path(download.outputs[0]).name).lower()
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


use rule step as preprocess with:
    """Read a dataset, filter it, and split it into training, validation and test rows."""
    pathvars:
        step="preprocess",
    input:
        ratings=downloaded,
    output:
        written_by(Preprocess),


use rule step as attributes with:
    """Put users into groups, and items with their providers."""
    pathvars:
        step="attributes",
    input:
        split=outputs_of("preprocess"),
        attributes=downloaded,
    output:
        written_by(Attributes),


use rule step as features with:
    """Turn the public columns of the items file into features."""
    pathvars:
        step="features",
    input:
        items_file=downloaded,
    output:
        written_by(Features),
