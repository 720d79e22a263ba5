"""Train one model. Under `temporal`, train it again up to the test rows, with the same choices."""

import json
import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, pairs, resized, without
from noisyrec.data.splits.split import Split, Stage
from noisyrec.errors import Diverged
from noisyrec.loading import load
from noisyrec.models.building import model_class, with_tuning
from noisyrec.models.scores import save_scorers
from noisyrec.models.training.inputs import Epoch, Trained, Training, ValidationRows
from noisyrec.pipeline.specs.models import Train
from noisyrec.pipeline.steps.model_inputs import named_inputs, stored_histories
from noisyrec.pipeline.steps.task import Task
from noisyrec.streams import stream

log = logging.getLogger(__name__)

TRAIN_STREAM = 3


def run(task: Task, spec: Train) -> None:
    data, trainer = Split(Path(spec.split)), load(spec.trainer)
    try:
        first: Trained = trainer(_training(task, spec, data, data.stage("valid")))
    except Diverged as error:
        if not spec.candidate:
            raise
        log.warning(f"is out of the search: {error}")
        first = Trained(None, [Epoch(1, math.nan, math.nan, math.nan)], 1)
    last = first
    if data.has_cuts and not spec.candidate:
        given = _training(task, spec, data, data.stage("test"))
        checkpoint = task.checkpoint.with_suffix(".again.pt")
        last = trainer(replace(given, settled=first, checkpoint=checkpoint))
    save_scorers({} if spec.candidate else {"valid": first.scorer, "test": last.scorer}, task.out)
    points = pd.DataFrame(first.curve)
    points.assign(kept=points["epoch"] == first.kept_epoch).to_parquet(task.out / "curve.parquet")
    (task.out / "chosen.json").write_text(json.dumps(dict(last.chosen)))
    facts: dict[str, Any] = {
        "personalised": model_class(spec.model).personalised,
        "chose_on_validation": first.chose_on_validation or bool(spec.tuned),
    }
    if last is not first:
        facts["earlier_item_counts"] = first.released.get("item_counts")
    (task.out / "released.json").write_text(json.dumps({**facts, **last.released}))


def _training(task: Task, spec: Train, data: Split, stage: Stage) -> Training:
    model, epsilon = model_class(spec.model), spec.privacy.epsilon
    stored = stored_histories(stage, spec)
    profiles = stage.histories if spec.true_profiles else stored
    nothing = csr_array(stored.shape, dtype=np.float32)
    masked = nothing if data.repeats else from_pairs(*pairs(profiles.rows), stored.shape)
    if stage.name == "test":  # No choice may see the test rows.
        validation = ValidationRows(nothing, masked)
    else:
        validation = ValidationRows(
            resized(stage.targets, (stored.shape[0], data.index.shape[1])),
            without(masked, stage.cropped(stage.targets))
            if spec.fakes_count_in_validation
            else masked,
            profiles if spec.true_profiles or data.is_new.any() else None,
        )
    histories = None if stored.ages is None else stored
    return Training(
        model,
        with_tuning(model, spec.hyperparameters, spec.tuned),
        stored.rows[~data.is_new] if data.is_new.any() else stored.rows,
        validation,
        stream(TRAIN_STREAM, spec.seed, epsilon, *filter(None, [spec.fold, stage.name == "test"])),
        named_inputs(model, stage, spec.features, epsilon) | {"histories": histories},
        task.threads,
        spec.schedule,
        task.checkpoint,
        spec.privacy,
    )
