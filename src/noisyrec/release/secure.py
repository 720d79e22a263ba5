"""The noise of a release, and the private choice of a catalogue with it.

The noise is OpenDP's exact discrete Gaussian from a secure source, so no seed exists.
docs/release.md shows why the Gaussian DP of a study holds for it too.
"""

import math
from typing import Any

import numpy as np
from opendp.domains import atom_domain, vector_domain  # Its `prelude` would import scikit-learn.
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features
from scipy.sparse import csr_array
from scipy.special import ndtri
from tqdm import tqdm

from noisyrec.data.matrix import from_pairs, pairs, shuffled_positions
from noisyrec.models.kept_items import release_counts, unit_rows
from noisyrec.parallel import spans
from noisyrec.privacy.budgets.budget import USER, IntegerBudget

CELLS_AT_ONCE = 20_000
# A discrete Gaussian whose variance is larger by the square of this equals a continuous one that is
# rounded at random, within a factor of 1 ± 1e-136 in each cell (Peikert 2010).
SMOOTHING = 4.0
# A user votes for at most this many items, drawn from their own.
MAX_VOTES = 200


class SecureBudget(IntegerBudget):
    """A budget for a whole user, which takes a `part` of the mu squared of (epsilon, delta)."""

    scale, most_noise = 2**20, 2**50

    def __init__(
        self,
        epsilon: float,
        delta: float,
        part: float = 1.0,
        users: int | None = None,
        bar: Any = None,
    ) -> None:
        self._part, self._bar = part, tqdm(total=0, disable=True) if bar is None else bar
        # Only a rehearsal draws from this generator.
        super().__init__(epsilon, delta, USER, np.random.default_rng(), users)
        # What OpenDP itself charges for all that was released.
        self.charged_rho = 0.0

    def _whole_mu(self) -> float:
        return math.sqrt(self._part) * super()._whole_mu()

    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        enable_features("contrib")
        integers = vector_domain(atom_domain(T="i64"))
        width = math.hypot(deviation, SMOOTHING)
        gaussian = make_gaussian(integers, l2_distance(T="f64"), width)
        self.charged_rho += gaussian.map(float(sensitivity))
        # Each cell has noise of its own, so drawing it in pieces changes nothing.
        cells = total.ravel()
        noised = np.empty_like(cells)
        self._bar.total += len(cells)  # How many sums follow depends on those so far.
        for piece in spans(len(cells), CELLS_AT_ONCE):
            noised[piece] = gaussian(cells[piece].tolist())
            self._bar.update(piece.stop - piece.start)
        return noised.reshape(total.shape)


class RehearsalBudget(SecureBudget):
    """The same budget with NumPy's quick noise, for a trial whose model is thrown away."""

    def _with_noise(self, total: np.ndarray, sensitivity: float, deviation: float) -> np.ndarray:
        return total + np.rint(self._random.normal(0, deviation, total.shape))


def frequent_items(rows: csr_array, budget: SecureBudget, delta: float) -> np.ndarray:
    """Return the numbers of the items that may be named. It spends the `budget`, and `delta` too.

    This is the weighted Gaussian mechanism for set union (Gopi et al. 2020): an item is listed only
    if its noised count is above what noise could give to the items of any one user.
    """
    votes = _votes(rows)
    counts = release_counts(votes, budget, share=1)
    # Only an item with a vote may pass: the others are columns only because someone has them.
    has_votes = np.bincount(votes.indices, minlength=rows.shape[1]) > 0
    return np.flatnonzero(has_votes & (counts > threshold(budget.noise(), delta)))


def sure_items(rows: csr_array, budget: SecureBudget, delta: float) -> int:
    """Count, from the true rows, the items that `frequent_items` is nearly certain to list."""
    counts = unit_rows(_votes(rows)).sum(axis=0)
    return int((counts > threshold(budget.noise(), delta) + 4 * budget.noise()).sum())


def threshold(deviation: float, delta: float) -> float:
    """Return a count that any item of one user alone passes with a chance of at most `delta`."""
    votes, step = np.arange(1, MAX_VOTES + 1), 1 / SecureBudget.scale
    width = math.hypot(deviation, SMOOTHING * step)
    # A discrete tail is at most the continuous one from one step before.
    return float((1 / np.sqrt(votes) - width * ndtri(delta / votes)).max()) + step


def _votes(rows: csr_array) -> csr_array:
    users, items = pairs(rows)
    voted = shuffled_positions(users, np.random.default_rng()) < MAX_VOTES
    return from_pairs(users[voted], items[voted], rows.shape)
