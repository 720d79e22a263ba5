"""Run the replay check on a private model, or on one that says that it reads no other user."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.splits.split import Split
from noisyrec.models.building import build, model_class, reads_ages, with_tuning
from noisyrec.models.contract import Model
from noisyrec.models.scores import checked_scores
from noisyrec.models.training.private import budget_for
from noisyrec.parallel import limit_libraries
from noisyrec.pipeline.specs.models import Replay
from noisyrec.pipeline.steps.model_inputs import named_inputs
from noisyrec.pipeline.steps.task import Task
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.probes import histories_of, own_rows_check, unlike_rows
from noisyrec.privacy.checks.replay import replay_check
from noisyrec.privacy.guarantees.setting import Privacy


def run(task: Task, spec: Replay) -> None:
    data, model = Split(Path(spec.split)), model_class(spec.model)
    settings = with_tuning(model, spec.hyperparameters, spec.tuned)
    stage = data.last_training
    inputs = named_inputs(model, stage, spec.features, spec.privacy.epsilon)
    limit_libraries()

    def train(rows: csr_array, budget: Budget | None = None) -> Model:
        past = histories_of(rows, stage.histories) if data.by_time and reads_ages(model) else None
        return build(model, rows, np.random.default_rng(0), settings, past, budget=budget, **inputs)

    def scores_of(rows: csr_array, users: np.ndarray) -> np.ndarray:
        _, scorer = next(train(rows).alternatives())
        return checked_scores(scorer, users, rows.shape[1])

    if spec.privacy.budget:
        rows, valid = data.training_rows()[~data.is_new], stage.cropped(stage.targets)[~data.is_new]
        found = _of_private(train, rows, valid, spec.privacy)
    else:
        rows = stage.values() if model.feedback else stage.histories.rows
        found = {"epsilon": own_rows_check(scores_of, rows, np.random.default_rng(0))}
    (task.out / "replay.json").write_text(json.dumps(found))


def _of_private(
    train: Callable[[csr_array, Budget], Model], rows: csr_array, valid: csr_array, privacy: Privacy
) -> dict[str, Any]:
    """Return the replay check's `epsilon`, and what a training `spent` on these and other rows."""
    random, budgets = np.random.default_rng(0), list[Budget]()

    def watched(rows: csr_array, valid: csr_array, budget: Budget) -> Model:
        budgets.append(budget)
        return train(rows, budget)

    def new_budget(epsilon: float, delta: float, unit: str, noise: np.random.Generator) -> Budget:
        return budget_for(privacy, rows, noise)

    like = budget_for(privacy, rows, random)
    audited = replay_check(watched, rows, valid, like.epsilon, like.delta, like.unit, 0, new_budget)
    spent = [budgets[0].spent()]
    if budgets[0].left > 0.01:
        for other in unlike_rows(rows, random):
            train(other, probe := budget_for(privacy, rows, random))
            spent.append(probe.spent())
    return {"epsilon": audited, "spent": spent}
