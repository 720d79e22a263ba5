"""What a study gives a model: the inputs that it asks for by name, and users' histories."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.data.items.features import PublicItems
from noisyrec.data.splits.split import Split, Stage
from noisyrec.models.building import model_class, reads_items, scorer_for
from noisyrec.models.contract import Model, RankerModel
from noisyrec.models.scores import Scorer
from noisyrec.pipeline.specs.models import Train
from noisyrec.serving.histories import Histories


def named_inputs(
    model: type[Model], stage: Stage, features: str | None, epsilon: float
) -> dict[str, Any]:
    """Return what the model's constructor may ask for by name: epsilon, and the items."""
    if not reads_items(model):
        return {"epsilon": epsilon}
    ids = pd.Index(stage.index.items.to_pandas())
    return {"epsilon": epsilon, **PublicItems.load(features).inputs(ids)}


def stored_histories(stage: Stage, spec: Train) -> Histories:
    """Return users' rows as the server holds them.

    A local mechanism does not protect times, so the rows that one has perturbed come without.
    """
    true = stage.histories
    if spec.privacy.perturbs_rows:
        return Histories(stage.training_data(Path(spec.training_data)), repeats=true.repeats)
    # A model that takes ratings or counts is planned without DP only.
    return replace(true, rows=stage.values()) if model_class(spec.model).feedback else true


def scorer_at(stage: Stage, trained: Any, data: Split, spec: Train) -> Scorer:
    """Return a scorer of all the stage's users, which knows their latest rows if it can."""
    model = model_class(spec.model)
    if spec.true_profiles:
        return scorer_for(trained, model, stage.histories)
    # Under `next-item`, the validation row has joined the profile since the training.
    has_grown = data.by_time and stage.name == "test" and not data.has_cuts
    if not (data.is_new.any() or (has_grown and model.scores_new_users)):
        # A ranker's own scorer is quicker than its model: it takes threads, and needs no copies.
        by_ranker = getattr(type(trained), "scores", None) is RankerModel.scores
        return trained.for_profiles(trained.rows) if by_ranker else trained
    return scorer_for(trained, model, stored_histories(stage, spec))
