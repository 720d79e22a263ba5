"""Measuring a mechanism's privacy loss by attacking it (compare Jagielski et al. 2020)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import betaincinv

from noisyrec.data.matrix import from_pairs, lengths
from noisyrec.privacy.mechanism import Mechanism, perturbed

# Quantiles of the number of training rows per user.
PROFILES = {"small": 0.05, "median": 0.5, "large": 0.95}
CONFIDENCE = 0.975
FIRST_BATCH, BATCH_ROWS = 1_000, 1 << 23


@dataclass(frozen=True)
class Audited:
    false_positives: int
    false_negatives: int
    trials: int

    @property
    def epsilon(self) -> float:
        """A lower bound at 95%, from the Clopper-Pearson upper bounds of both error rates."""
        return _loss(*(_upper_bound(errors, self.trials) for errors in self._errors))

    @property
    def epsilon_high(self) -> float:
        """The most that this one attack could have shown, with the rates at their lower bounds."""
        rates = (1 - _upper_bound(self.trials - errors, self.trials) for errors in self._errors)
        return _loss(*rates)

    @property
    def _errors(self) -> tuple[int, int]:
        return self.false_positives, self.false_negatives


def _upper_bound(events: int, trials: int) -> float:
    return 1.0 if events == trials else float(betaincinv(events + 1, trials - events, CONFIDENCE))


def _loss(false_positive: float, false_negative: float) -> float:
    """`max(ln((1 - FNR) / FPR), ln((1 - FPR) / FNR), 0)`."""
    odds = [(1 - false_negative, false_positive), (1 - false_positive, false_negative)]
    return math.log(max(1, *(right / wrong if wrong else math.inf for right, wrong in odds)))


def profile_at(rows: csr_array, quantile: float) -> np.ndarray:
    """The items of the user at that quantile of profile size."""
    by_size = np.argsort(lengths(rows), kind="stable")
    by_size = by_size[lengths(rows)[by_size] > 0]
    return rows[[by_size[round(quantile * (len(by_size) - 1))]]].indices


def audit(
    mechanism: Mechanism,
    epsilon: float,
    profile: np.ndarray,
    others: csr_array,
    trials: int,
    random: np.random.Generator,
) -> Audited:
    """Perturb `profile` with and without its first item, `trials` times each.

    The attack guesses that the item was present when it is in the output. Each trial is one user
    in a batch, beside `others`, so the mechanism has to treat users independently.
    """

    def times_seen(items: np.ndarray) -> int:
        seen, done, size = 0, 0, FIRST_BATCH
        while size := min(size, trials - done):
            users = np.repeat(np.arange(size), len(items))
            copies = from_pairs(users, np.tile(items, size), (size, others.shape[1]))
            output = perturbed(mechanism, vstack([copies, others], format="csr"), epsilon, random)
            own = output.indices[: output.indptr[size]]
            seen, done = seen + int((own == profile[0]).sum()), done + size
            size = max(1, BATCH_ROWS * size // max(len(own), copies.nnz, size))
        return seen

    return Audited(times_seen(profile[1:]), trials - times_seen(profile), trials)


def background(rows: csr_array) -> csr_array:
    """Some real users, and one who has every item in use, which keeps the catalogue whole."""
    used = np.unique(rows.indices)
    everything = from_pairs(np.zeros_like(used), used, (1, rows.shape[1]))
    return vstack([rows[:FIRST_BATCH], everything], format="csr")
