"""Train one model on one set of training rows."""

import json
import logging
import math
from pathlib import Path

import pandas as pd

from noisyrec.data.matrix import from_pairs, pairs, without
from noisyrec.data.splits.split import Split
from noisyrec.errors import Diverged
from noisyrec.loading import load
from noisyrec.models.building import model_class, with_tuning
from noisyrec.models.stored import save_scorer
from noisyrec.models.training.inputs import Epoch, Trained, Training, ValidationRows
from noisyrec.models.training.named_inputs import offered
from noisyrec.pipeline.specs.models import Train
from noisyrec.pipeline.steps.task import Task
from noisyrec.streams import stream

log = logging.getLogger(__name__)

TRAIN_STREAM = 3


def run(task: Task, spec: Train) -> None:
    try:
        trained: Trained = load(spec.trainer)(_training(task, spec))
    except Diverged as error:
        if not spec.candidate:
            raise
        log.warning(f"is out of the search: {error}")
        trained = Trained(None, [Epoch(1, math.nan, math.nan, math.nan)], 1)
    save_scorer(None if spec.candidate else trained.scorer, task.out)
    points = pd.DataFrame(trained.curve)
    points.assign(kept=points["epoch"] == trained.kept_epoch).to_parquet(task.out / "curve.parquet")
    (task.out / "chosen.json").write_text(json.dumps(dict(trained.chosen)))
    facts = {
        "personalised": model_class(spec.model).personalised,
        "chose_on_validation": trained.chose_on_validation or bool(spec.tuned),
    }
    (task.out / "released.json").write_text(json.dumps({**facts, **trained.released}))


def _training(task: Task, spec: Train) -> Training:
    data, model = Split(Path(spec.split)), model_class(spec.model)
    # A model that takes ratings or counts is planned without DP only.
    rows = data.known_values() if model.feedback else data.training_data(Path(spec.training_data))
    valid, profiles = data.part("valid"), data.known() if spec.true_profiles else rows
    masked = from_pairs(*pairs(profiles), rows.shape)
    as_trained = profiles is rows and not data.is_new.any()
    return Training(
        model,
        with_tuning(model, spec.hyperparameters, spec.tuned),
        rows[~data.is_new] if data.is_new.any() else rows,
        ValidationRows(
            valid,
            without(masked, valid) if spec.fakes_count_in_validation else masked,
            None if as_trained else profiles,
        ),
        stream(TRAIN_STREAM, spec.seed, spec.privacy.epsilon, *filter(None, [spec.fold])),
        offered(model, data, spec.features, spec.privacy.epsilon),
        task.threads,
        spec.schedule,
        task.checkpoint,
        spec.privacy,
    )
