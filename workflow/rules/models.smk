"""From training rows to each user's list."""

from noisyrec.pipeline.specs.models import Recommend, Rerank, Train, Tune


use rule step as train with:
    """Train one model, under one privacy setting and with one seed."""
    pathvars:
        step="train",
    input:
        split=outputs_of("preprocess"),
        training_data=outputs_of("perturb"),
        features=outputs_of("features"),
        tuned=outputs_of("tune"),
    output:
        written_by(Train),
    resources:
        mem_mb=need("mem_mb"),
        runtime=need("runtime"),
        gpu=need("gpu"),
        gpu_trainings=need("gpu"),


use rule step as tune with:
    """Choose the hyperparameters whose training did best on the validation rows."""
    pathvars:
        step="tune",
    input:
        candidates=outputs_of("train"),
    output:
        written_by(Tune),


use rule step as recommend with:
    """Rank the items for each user with a trained model."""
    pathvars:
        step="recommend",
    input:
        split=outputs_of("preprocess"),
        training_data=outputs_of("perturb"),
        model=outputs_of("train"),
    output:
        written_by(Recommend),
    group:
        bundle("lists")


use rule step as rerank with:
    """Reorder the lists, so that they lean less towards popular items."""
    pathvars:
        step="rerank",
    input:
        split=outputs_of("preprocess"),
        training_data=outputs_of("perturb"),
        lists=outputs_of("recommend"),
        released=outputs_of("train"),
    output:
        written_by(Rerank),
    group:
        bundle("lists")
