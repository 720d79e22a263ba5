"""Training a model that its constructor fits. Validation chooses among its alternatives."""

import logging
import math
import time

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from noisyrec.data.matrix import from_pairs, lengths, pairs
from noisyrec.evaluation.ranking import rank
from noisyrec.models.building import build
from noisyrec.models.scores import Scorer
from noisyrec.training.inputs import CUTOFF, Epoch, Trained, Training, ValidationRows

log = logging.getLogger(__name__)


def train(given: Training) -> Trained:
    start = time.monotonic()
    threadpool_limits(1)  # The number of threads would change how sums round.
    model = build(given.model, given.rows, given.random, given.hyperparameters, **given.offered)
    recall, chosen, scorer = max(
        (
            (validation_recall(scorer, given.validation, given.threads), settings, scorer)
            for settings, scorer in model.alternatives()
        ),
        key=lambda tried: tried[0],
    )
    if chosen:
        log.info(f"validation Recall@{CUTOFF} {recall:.4f} with {chosen}")
    return Trained(scorer, [Epoch(1, math.nan, recall, time.monotonic() - start)], 1, chosen)


def validation_recall(scorer: Scorer, validation: ValidationRows, threads: int) -> float:
    targets = validation.targets
    users = np.flatnonzero(lengths(targets))
    if not len(users):
        return math.nan
    nothing = csr_array(targets.shape)
    lists = rank(validation.scorer(scorer), users, validation.masked, nothing, CUTOFF, threads)
    hits = from_pairs(lists.users, lists.items, targets.shape)[pairs(targets)] > 0
    return float((hits / lengths(targets)[pairs(targets)[0]]).sum() / len(users))
