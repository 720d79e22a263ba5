"""Training under central DP. The validation rows measure the model, and choose nothing."""

import math
import time

import numpy as np
from threadpoolctl import threadpool_limits

from noisyrec.models.building import build
from noisyrec.models.contract import Model
from noisyrec.privacy.budget import Budget
from noisyrec.training.at_once import validation_recall
from noisyrec.training.inputs import Epoch, Trained, Training


def train(given: Training) -> Trained:
    start, privacy = time.monotonic(), given.privacy
    assert privacy.unit
    threadpool_limits(1)  # The number of threads would change how sums round.
    # Two streams, so that the noise does not follow from the one that the model may keep.
    noise, own = (np.random.default_rng(given.random.integers(2**63, size=4)) for _ in range(2))
    budget = Budget(privacy.epsilon, privacy.delta, privacy.unit, noise)
    offered = {"budget": budget, **given.offered}
    model: Model = build(given.model, given.rows, own, given.hyperparameters, **offered)
    counts = None if model.item_counts is None else np.asarray(model.item_counts).tolist()
    released = {"epsilon": budget.spent(), "item_counts": counts, "notices": [*model.notices]}
    released["protected"] = given.rows.shape[0] if privacy.unit == "user" else given.rows.nnz
    recall = validation_recall(model, given.validation, given.threads)
    curve = [Epoch(1, math.nan, recall, time.monotonic() - start)]
    return Trained(model, curve, 1, model.chosen, released)
