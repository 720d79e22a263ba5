"""Measuring a mechanism's privacy loss by attacking it (compare Jagielski et al. 2020)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import betaincinv, logit

from noisyrec.data.matrix import from_pairs, lengths, union, without

# f(rows, the real user that each row stands for, random): the rows that a mechanism makes of them.
Perturb = Callable[[csr_array, np.ndarray, np.random.Generator], csr_array]
# The two ways to guess: "present" for a canary in the output, or "absent" for one that is not.
SEEN, UNSEEN = 0, 1
RIGHT, WRONG = 0, 1


@dataclass(frozen=True)
class Canaries:
    """Plants rows in a mechanism's input by the toss of a coin, and guesses which are there.

    Under epsilon-DP for an interaction, the number of right guesses is at most binomial with the
    chance `e^eps / (e^eps + 1)`, however the mechanism couples cells or users (Steinke et al.
    2023). The matrix's other cells stay as they are.
    """

    rows: csr_array
    users: np.ndarray
    cells: tuple[np.ndarray, np.ndarray]

    def play(self, perturb: Perturb, random: np.random.Generator) -> np.ndarray:
        """Run the mechanism once, and mark each canary's two ways to guess as right or wrong."""
        (at, items), shape = self.cells, self.rows.shape
        present = random.random(len(at)) < 0.5
        rows = without(self.rows, from_pairs(at[~present], items[~present], shape))
        rows = union(rows, from_pairs(at[present], items[present], shape))
        seen = perturb(rows, self.users, random)[at, items] != 0
        outcomes = [seen & present, seen & ~present, ~seen & ~present, ~seen & present]
        return np.stack(outcomes, axis=1).reshape(-1, 2, 2)


def epsilon_shown(guesses: np.ndarray, error: float) -> np.ndarray:
    """Return a lower bound on epsilon, from counts of right and wrong guesses on the last axis.

    The bound is too high with the chance `error`.
    """
    right, wrong = guesses[..., RIGHT], guesses[..., WRONG]
    accuracy = np.where(right > 0, betaincinv(np.maximum(right, 1), wrong + 1, error), 0)
    return np.maximum(logit(accuracy), 0)


# Quantiles of the number of training rows per user.
PROFILES = {"small": 0.05, "median": 0.5, "large": 0.95}
# The chance that a bound is too high.
ERROR = 0.05
FIRST_BATCH, BATCH_ROWS = 1_000, 1 << 23
# A trial that takes and gives more rows than this together is large, and is run less often.
USUAL_TRIAL_ROWS = 2_500
MIN_TRIALS = 200


@dataclass(frozen=True)
class Audited:
    """An attack's wrong guesses in `trials` runs without the item, and as many with it."""

    false_positives: int
    false_negatives: int
    trials: int

    @property
    def epsilon(self) -> float:
        return self.lower_bound(ERROR)

    def lower_bound(self, error: float) -> float:
        """Return the epsilon that the Clopper-Pearson upper bounds of both error rates show."""
        return _loss(*(_upper_bound(errors, self.trials, error) for errors in self.errors))

    @property
    def epsilon_high(self) -> float:
        """The most that this one attack could have shown, with the rates at their lower bounds."""
        rates = (1 - _upper_bound(self.trials - errors, self.trials) for errors in self.errors)
        return _loss(*rates)

    @property
    def errors(self) -> tuple[int, int]:
        return self.false_positives, self.false_negatives


def _upper_bound(events: int, trials: int, error: float = ERROR) -> float:
    if events == trials:
        return 1.0
    return float(betaincinv(events + 1, trials - events, 1 - error / 2))


def _loss(false_positive: float, false_negative: float) -> float:
    """`max(ln((1 - FNR) / FPR), ln((1 - FPR) / FNR), 0)`."""
    odds = [(1 - false_negative, false_positive), (1 - false_positive, false_negative)]
    return math.log(max(1, *(right / wrong if wrong else math.inf for right, wrong in odds)))


def user_at(rows: csr_array, quantile: float) -> int:
    """Return the user whose number of rows lies at this quantile."""
    by_size = np.argsort(lengths(rows), kind="stable")
    by_size = by_size[lengths(rows)[by_size] > 0]
    return by_size[round(quantile * (len(by_size) - 1))]


def trial_rows(perturb: Perturb, rows: csr_array, user: int) -> int:
    """Count the rows that a mechanism takes and gives for this user, which set a trial's time."""
    given = vstack([rows[[user]], _every_item(rows)], format="csr")
    # A generator of its own, so that this probe does not move the trials' random numbers.
    output = perturb(given, np.array([user, 0]), np.random.default_rng(0))
    return int(lengths(given)[0] + lengths(output)[0])


def affordable(trials: int, size: float) -> int:
    """Return how many trials of `size` rows to run. The number falls with the size's square."""
    share = (USUAL_TRIAL_ROWS / max(size, USUAL_TRIAL_ROWS)) ** 2
    return min(trials, max(MIN_TRIALS, int(trials * share)))


def audit(
    perturb: Perturb, rows: csr_array, user: int, trials: int, random: np.random.Generator
) -> Audited:
    """Perturb a user's profile with and without its first item, up to `trials` times each.

    The attack guesses that the item was present when it is in the output. Each trial is one user
    in a batch, so the mechanism has to treat users independently.
    """
    profile, trial_size = rows[[user]], trial_rows(perturb, rows, user)
    item, trials = profile.indices[0], affordable(trials, trial_size)
    others, other_users = background(rows, trial_size)

    def times_seen(given: csr_array) -> int:
        seen, done, size = 0, 0, _first_batch(trial_size)
        while size := min(size, trials - done):
            copies = given[np.zeros(size, int)]
            users = np.concatenate([np.full(size, user), other_users])
            output = perturb(vstack([copies, others], format="csr"), users, random)
            own = output.indices[: output.indptr[size]]
            seen, done = seen + int(np.count_nonzero(own == item)), done + size
            size = max(1, BATCH_ROWS * size // max(len(own), copies.nnz, size))
        return seen

    lacking = _row_of(profile.indices[1:], rows.shape[1])
    return Audited(times_seen(lacking), trials - times_seen(profile), trials)


def _first_batch(trial_size: float) -> int:
    return math.ceil(FIRST_BATCH * USUAL_TRIAL_ROWS / max(trial_size, USUAL_TRIAL_ROWS))


def background(rows: csr_array, trial_size: float) -> tuple[csr_array, np.ndarray]:
    """Return some rows to perturb beside the trials, and the users that they stand for.

    They are some real users, and one who has every item in use, which keeps the catalogue whole.
    """
    real = rows[: _first_batch(trial_size)]
    return vstack([real, _every_item(rows)], format="csr"), np.append(np.arange(real.shape[0]), 0)


def _every_item(rows: csr_array) -> csr_array:
    return _row_of(np.flatnonzero(np.bincount(rows.indices)), rows.shape[1])


def _row_of(items: np.ndarray, n_items: int) -> csr_array:
    return from_pairs(np.zeros_like(items), items, (1, n_items))
