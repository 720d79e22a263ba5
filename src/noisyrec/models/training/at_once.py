"""Training a model that its constructor fits. Validation chooses among its alternatives."""

import logging
import math
import time
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, lengths, pairs
from noisyrec.errors import UserError
from noisyrec.models.ranking import rank
from noisyrec.models.scores import Scorer
from noisyrec.models.training.inputs import CUTOFF, Epoch, Trained, Training
from noisyrec.parallel import limit_libraries

log = logging.getLogger(__name__)


def train(given: Training) -> Trained:
    start = time.monotonic()
    limit_libraries()
    model, settled = given.built(given.random), given.settled
    first, stop = (settled.alternative, settled.alternative + 1) if settled else (0, None)
    alternatives = islice(enumerate(model.alternatives()), first, stop)
    best, tried = None, 0
    for place, (settings, scorer) in alternatives:
        recall, tried = validation_recall(scorer, given), tried + 1
        if best is None or recall > best[0]:
            best = recall, place, settings, scorer
    if best is None:
        raise UserError(
            "`alternatives` should yield at least one pair of settings and a scorer, and as many "
            "whatever the rows."
        )
    recall, place, chosen, scorer = best
    if chosen and not settled:
        log.info(f"validation Recall@{CUTOFF} {recall:.4f} with {chosen}")
    curve = [Epoch(1, math.nan, recall, time.monotonic() - start)]
    return Trained(scorer, curve, 1, chosen, chose_on_validation=tried > 1, alternative=place)


def validation_recall(trained: Scorer, given: Training) -> float:
    """Return the mean Recall@10 of the users who have validation rows, or NaN if none has."""
    targets, masked = given.validation.targets, given.validation.masked
    users = np.flatnonzero(lengths(targets))
    if not len(users):
        return math.nan
    scorer, nothing = given.validation.scorer(trained, given.model), csr_array(masked.shape)
    lists = rank(scorer, users, masked, nothing, CUTOFF, given.threads)
    hits = from_pairs(lists.users, lists.items, targets.shape)[pairs(targets)] > 0
    return float((hits / lengths(targets)[pairs(targets)[0]]).sum() / len(users))
