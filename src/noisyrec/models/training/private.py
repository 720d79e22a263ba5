"""Training under central DP. The validation rows measure the model, and choose nothing."""

import hashlib
import json
import math
import time

import numpy as np
from scipy.sparse import csr_array

from noisyrec.loading import load
from noisyrec.models.contract import Model
from noisyrec.models.training.at_once import validation_recall
from noisyrec.models.training.inputs import Epoch, Trained, Training
from noisyrec.parallel import limit_libraries
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.privacy.guarantees.risk import delta_for
from noisyrec.privacy.guarantees.setting import Privacy


def train(given: Training) -> Trained:
    start, privacy = time.monotonic(), given.privacy
    limit_libraries()
    # Two streams, so that the noise does not follow from the one that the model may keep.
    noise, own = (given.random.integers(2**63, size=4) for _ in range(2))
    budget = budget_for(privacy, given.rows, np.random.default_rng([*noise, _noise_key(given)]))
    model: Model = given.built(np.random.default_rng(own), budget=budget)
    counts = model.item_counts
    released = budget.spending_record() | {
        "protected": _protected(privacy, given.rows),
        "group_exponent": model.group_exponent,
        "personalised": model.personalised,
        "item_counts": None if counts is None else np.asarray(counts).tolist(),
        "notices": [*model.notices],
    }
    recall = validation_recall(model, given)
    curve = [Epoch(1, math.nan, recall, time.monotonic() - start)]
    return Trained(model, curve, 1, model.chosen, released, chose_on_validation=False)


def budget_for(privacy: Privacy, rows: csr_array, noise: np.random.Generator) -> Budget:
    assert privacy.budget
    delta = delta_for(privacy.delta, _protected(privacy, rows))
    parameters = dict(privacy.parameters, users=rows.shape[0])
    return load(privacy.budget)(privacy.epsilon, delta, privacy.unit, noise, **parameters)


def _protected(privacy: Privacy, rows: csr_array) -> int:
    """Return the number of protected units, from which the default delta follows."""
    return rows.shape[0] if privacy.unit == USER else rows.nnz


def _noise_key(given: Training) -> int:
    """Return a number of this run's own: two that shared noise would give the true sums away."""
    privacy, model, rows = given.privacy, given.model, given.rows
    delta = delta_for(privacy.delta, _protected(privacy, rows))
    # Ours go by the class's name alone, so that moving a file changes no result.
    home = "" if model.__module__.startswith("noisyrec.") else model.__module__
    settings = [privacy.label, delta, home, model.__name__, given.hyperparameters, rows.shape]
    key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for numbers in (rows.indptr, rows.indices):
        key.update(numbers.astype(np.int64).data)
    if histories := given.inputs.get("histories"):
        key.update(np.append(histories.event_starts, histories.event_ages).tobytes())
    if "items" in given.inputs:
        key.update(given.inputs["items"].to_json().encode())
        key.update(given.inputs["features"].indptr.astype(np.int64).data)
    return int.from_bytes(key.digest())
