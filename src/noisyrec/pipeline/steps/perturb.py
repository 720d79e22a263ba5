"""Apply a mechanism to the training rows of a split."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from noisyrec.data.index import read_table
from noisyrec.data.matrix import without
from noisyrec.data.splits.split import STAGES, Split, write_training_data
from noisyrec.errors import UserError, unknown
from noisyrec.loading import load
from noisyrec.pipeline.specs.privacy import Perturb, RowMechanism
from noisyrec.pipeline.steps.task import Task
from noisyrec.privacy.mechanisms.mechanism import perturbed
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
            perturb = perturbation(data, spec.mechanism)
            rows[name] = perturb(true, np.arange(true.shape[0]), random)
    write_training_data(task.out, data, rows)
    empty = max(1, true.shape[0] * true.shape[1] - true.nnz)
    density = {"fake_share": without(rows[name], true).nnz / empty}
    (task.out / "density.json").write_text(json.dumps(density))


def perturbation(data: Split, spec: RowMechanism) -> Callable[..., csr_array]:
    """Return the mechanism as a function of rows, each row's user in the split, and a generator."""
    mechanism, groups = partial(load(spec.code), **dict(spec.privacy.parameters)), None
    if spec.groups:
        table, name = read_table(Path(spec.groups.attributes, "groups.parquet")), spec.groups.name
        known = [column for column in table.column_names if not column.startswith("__index")]
        if name not in known:
            raise UserError(f"`attribute`: {unknown('group attribute', name, known)}")
        groups = pc.cast(table[name], "string").to_numpy()[data.takes_part]

    def perturb(rows: csr_array, users: np.ndarray, random: np.random.Generator) -> csr_array:
        given = mechanism if groups is None else partial(mechanism, groups=groups[users])
        return perturbed(given, rows, spec.privacy.epsilon, random)

    return perturb
