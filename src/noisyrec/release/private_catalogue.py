"""Choosing a catalogue privately, for data without an `items` file.

It is the weighted Gaussian mechanism for set union (Gopi et al. 2020): an item is listed only if
its noised count is above what noise could give to the items of any one user.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from noisyrec.data.matrix import from_pairs, pairs, shuffled_positions
from noisyrec.models.kept_items import release_counts
from noisyrec.release.secure import SecureBudget

# A user votes for at most this many items, drawn from their own.
MAX_VOTES = 200


def threshold(deviation: float, delta: float) -> float:
    """The chance that any item of one user alone passes it is at most `delta`."""
    votes = np.arange(1, MAX_VOTES + 1)
    # A discrete tail is at most the continuous one from one step before.
    return (
        float((1 / np.sqrt(votes) - deviation * ndtri(delta / votes)).max())
        + 1 / SecureBudget.scale
    )


def frequent_items(rows: csr_array, budget: SecureBudget, delta: float) -> np.ndarray:
    """Return the numbers of the items that pass. It spends the whole `budget`, and `delta` too."""
    users, items = pairs(rows)
    voted = shuffled_positions(users, np.random.default_rng()) < MAX_VOTES
    votes = from_pairs(users[voted], items[voted], rows.shape)
    counts = release_counts(votes, budget, share=1)
    # Only an item with a vote may pass: the others are columns only because someone has them.
    has_votes = np.bincount(votes.indices, minlength=rows.shape[1]) > 0
    return np.flatnonzero(has_votes & (counts > threshold(budget.noise(), delta)))
