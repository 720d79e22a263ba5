"""Bellogín's 1R: each held-out item is ranked among sampled items that the user has no row for."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.streams import stream

DECOY_STREAM = 4


@dataclass(frozen=True)
class SampledDecoys:
    """Draws the items that a held-out item is ranked among, alike for every model and epsilon.

    A user with too few unrated items gets them all.
    """

    rated: csr_array
    count: int
    seed: int

    def __call__(self, user: int, n_held_out: int) -> np.ndarray:
        own = self.rated.indices[self.rated.indptr[user] : self.rated.indptr[user + 1]]
        unrated = np.delete(np.arange(self.rated.shape[1]), own)
        random = stream(DECOY_STREAM, self.seed, math.inf, int(user))
        size = min(self.count, len(unrated))
        drawn = [random.choice(unrated, size, replace=False) for _ in range(n_held_out)]
        return np.array(drawn, np.int64).reshape(n_held_out, size)
