"""A lower bound on epsilon, from guessing which planted rows a coin put into a mechanism's input.

Under epsilon-DP for an interaction, the number of right guesses is at most binomial with the chance
`e^eps / (e^eps + 1)`, however the mechanism couples cells or users (Steinke et al. 2023).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, logit

from noisyrec.data.matrix import from_pairs, union, without

# f(rows, the real user that each row stands for, random): the rows that a mechanism makes of them.
Perturb = Callable[[csr_array, np.ndarray, np.random.Generator], csr_array]
# The two ways to guess: "present" for a canary in the output, or "absent" for one that is not.
SEEN, UNSEEN = 0, 1
RIGHT, WRONG = 0, 1


@dataclass(frozen=True)
class Canaries:
    """Cells of a matrix whose other cells stay as they are."""

    rows: csr_array
    users: np.ndarray
    cells: tuple[np.ndarray, np.ndarray]

    def play(self, perturb: Perturb, random: np.random.Generator) -> np.ndarray:
        """One run. For each canary and way to guess, whether that was right, and whether wrong."""
        (at, items), shape = self.cells, self.rows.shape
        present = random.random(len(at)) < 0.5
        rows = without(self.rows, from_pairs(at[~present], items[~present], shape))
        rows = union(rows, from_pairs(at[present], items[present], shape))
        seen = perturb(rows, self.users, random)[at, items] != 0
        outcomes = [seen & present, seen & ~present, ~seen & ~present, ~seen & present]
        return np.stack(outcomes, axis=1).reshape(-1, 2, 2)


def epsilon_shown(guesses: np.ndarray, error: float) -> np.ndarray:
    """From counts of right and wrong guesses on the last axis. Too high with the chance `error`."""
    right, wrong = guesses[..., RIGHT], guesses[..., WRONG]
    accuracy = np.where(right > 0, betaincinv(np.maximum(right, 1), wrong + 1, error), 0)
    return np.maximum(logit(accuracy), 0)
