"""Training a model that its constructor fits. One with `alternatives` lets validation choose."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from noisyrec.data.matrix import from_pairs, lengths, pairs
from noisyrec.evaluation.ranking import rank
from noisyrec.models.stored import Stored
from noisyrec.training.lesson import CUTOFF, Epoch, Lesson, Trained

log = logging.getLogger(__name__)


def train(lesson: Lesson, target: Path, checkpoint: Path, threads: int) -> Trained:
    start = time.monotonic()
    threadpool_limits(1)  # The number of threads would change how sums round.
    # A copy, because a user's own model may change what it is given.
    fitted = lesson.learner(lesson.rows.copy(), lesson.random, **lesson.hyperparameters)
    alternatives = fitted.alternatives() if hasattr(fitted, "alternatives") else [({}, fitted)]
    recall, chosen, model = max(
        ((_recall(model, lesson, threads), settings, model) for settings, model in alternatives),
        key=lambda tried: tried[0],
    )
    Stored.save(model, target)
    if chosen:
        log.info(f"validation Recall@{CUTOFF} {recall:.4f} with {chosen}")
    return Trained([Epoch(1, math.nan, recall, time.monotonic() - start)], 1, chosen)


def _recall(model: Any, lesson: Lesson, threads: int) -> float:
    """All training rows are masked, even a fake that is a validation row.

    Sparing those would reward a model for repeating its noisy input.
    """
    users = np.flatnonzero(lengths(lesson.valid))
    if not len(users):
        return math.nan
    known = from_pairs(*pairs(lesson.rows), lesson.rows.shape)
    if lesson.on_device is not None:
        model, known = model.on_device(lesson.on_device), lesson.on_device
    ranking = rank(model, users, known, lesson.valid, 1, threads)
    owners, _ = pairs(lesson.valid)
    hits = ranking.held_out_ranks <= CUTOFF
    return float((hits / lengths(lesson.valid)[owners]).sum() / len(users))
