"""A trained Hybrid: a few arrays, and the rule that scores a profile from them.

It imports only NumPy and SciPy, so that a released model needs nothing else.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

# A user's signals are measured against the mean of their best so many.
BEST = 10
# Below this share of the best, differences in an estimated chance are mostly error.
FLOOR = 0.2
# An own item can be any number of times as good as the best others.
MOST = 1e6
BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Ranker:
    """An item's score is the sum of its `signals` times the `weights`."""

    # Per item: the logarithm of its count, less that of a typical row's item.
    popularity: np.ndarray
    # Items x features, with rows of norm 1 or 0.
    features: csr_array
    # Per item: how well its features fit everyone's items together.
    commonness: np.ndarray
    # Items x rank. `inputs[j] @ outputs[i]` is what having item j says for item i.
    inputs: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    def signals(self, profiles: csr_array) -> list[np.ndarray]:
        """Popularity, that times the profile's own, content, commonness and co-occurrence."""
        mainstream = (profiles @ self.popularity) / np.maximum(profiles.sum(axis=1), 1)
        return [
            self.popularity,
            np.outer(mainstream, self.popularity),
            relative(cosines(profiles, self.features), profiles),
            self.commonness,
            log_relative((profiles @ self.inputs) @ self.outputs.T, profiles),
        ]

    def blend(self, signals: list[np.ndarray]) -> np.ndarray:
        scores = np.zeros(np.broadcast_shapes(*map(np.shape, signals)), np.float32)
        for weight, signal in zip(self.weights, signals, strict=True):
            scores += weight * signal
        return scores

    def scores(self, profiles: csr_array) -> np.ndarray:
        """For each row of the 0/1 matrix. One without items gets the list by popularity."""
        scores = self.blend(self.signals(profiles))
        scores[np.diff(profiles.indptr) == 0] = self.popularity
        return scores


@dataclass(frozen=True)
class Profiles:
    """A `Scorer` whose user n has row n of `profiles`."""

    ranker: Ranker
    profiles: csr_array

    thread_safe = True

    def for_profiles(self, profiles: csr_array) -> "Profiles":
        return replace(self, profiles=profiles)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.ranker.scores(self.profiles[users])


def cosines(profiles: csr_array, features: csr_array) -> np.ndarray:
    """Users x items: between an item's features and the sum of those of the user's items."""
    found = np.empty(profiles.shape, np.float32)
    size = max(1, BLOCK_CELLS // max(features.shape[1], 1))
    for start in range(0, len(found), size):
        sums = (profiles[start : start + size] @ features).toarray(order="F").T
        sums /= np.maximum(np.sqrt(np.einsum("ij,ij->j", sums, sums)), 1e-12)
        found[start : start + size] = (features @ sums).T
    return found


def relative(values: np.ndarray, profiles: csr_array) -> np.ndarray:
    """In place: over the mean of each user's `BEST` among the items that they lack, and from 0 up.

    Their own items keep a value too. No list shows them, but the attacks read what leaks from it.
    """
    np.maximum(values, 0, out=values)
    own, best = profiles.nonzero(), min(BEST, values.shape[1])
    of_own, values[own] = values[own], 0
    scales = np.maximum(np.partition(values, -best)[:, -best:].mean(axis=1), 1e-30)
    values /= scales[:, None]
    values[own] = np.minimum(of_own, MOST * scales[own[0]]) / scales[own[0]]
    return values


def log_relative(values: np.ndarray, profiles: csr_array) -> np.ndarray:
    return np.log(relative(values, profiles) + FLOOR)
