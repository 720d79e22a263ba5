"""Apply a mechanism to the training rows of a split."""

import json
from pathlib import Path

import numpy as np

from noisyrec.data.matrix import without
from noisyrec.data.splits.split import STAGES, Split, write_training_data
from noisyrec.pipeline.specs.privacy import Perturb
from noisyrec.pipeline.steps.applying import Perturbation
from noisyrec.pipeline.steps.task import Task
from noisyrec.streams import stream

PERTURB_STREAM = 2


def run(task: Task, spec: Perturb) -> None:
    data = Split(Path(spec.split))
    rows = {}
    # In a split at random, users are scored from the same rows for both held-out parts.
    for again, name in enumerate(STAGES if data.by_time else STAGES[:1]):
        rows[name] = true = data.stage(name).histories.rows
        if spec.mechanism:
            epsilon = spec.mechanism.privacy.epsilon
            random = stream(PERTURB_STREAM, spec.seed, epsilon, *filter(None, [spec.fold, again]))
            perturb = Perturbation.on(data, spec.mechanism)
            rows[name] = perturb(true, np.arange(true.shape[0]), random)
    write_training_data(task.out, data, rows)
    empty = max(1, true.shape[0] * true.shape[1] - true.nnz)
    density = {"fake_share": without(rows[name], true).nnz / empty}
    (task.out / "density.json").write_text(json.dumps(density))
