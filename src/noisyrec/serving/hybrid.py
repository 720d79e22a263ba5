"""A trained Hybrid: a few arrays, and the rule that scores a history from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .content import FeatureIndex
from .histories import Histories
from .ranker import BLOCK_CELLS, Ranker, padded, vector_cosines

# A user's estimated chances are measured against the mean of their best so many.
BEST = 10
# Below this share of the best, differences in an estimated chance are mostly error.
FLOOR = 0.2
# An own item can be any number of times as good as the best others.
MOST = 1e6
# A cosine c of features becomes log(1 + STEEPNESS c), so the first likeness counts most.
STEEPNESS = 10
# About the `together` of a user's best new items. Own items can have far more.
MOST_OVERLAP = 2
# Products of whole-number vectors of this norm are exact in float32, in any order of summing.
EXACT_NORM = 4_000


@dataclass(frozen=True)
class HybridRanker(Ranker):
    """An item's score is the weighted sum of its `signals`, which docs/features.md explains.

    A history's scores do not depend, even in the last bit, on the others that are scored with it.
    """

    shared = ("weights", "column_starts", "column_weights", "fading", "rare_count")
    reads_time = True

    # Per item: its likely count, or 0 if it was added after the training.
    counts: np.ndarray
    # Items x half-lives: the counts of recent rows. It has no columns unless ages were days.
    recent_counts: np.ndarray
    # Items x rank. `places[j] @ places[i]` says how far having item j speaks for item i.
    places: np.ndarray
    features: csr_array
    # By the name of the signal.
    weights: dict[str, float]
    # Per column of the items file: its first feature, and how much its features count.
    column_starts: np.ndarray
    column_weights: np.ndarray
    # A row weighs its place from the history's end to the power of minus this. 0 without time.
    fading: float
    # The noise hides what goes with an item whose count is below about this.
    rare_count: float = field(default=0.0, kw_only=True)

    def scores(self, histories: Histories) -> np.ndarray:
        scores = self.blend(self.signals(histories))
        scores[np.diff(histories.rows.indptr) == 0] = self._for_everyone
        return scores

    def signals(self, histories: Histories) -> dict[str, np.ndarray]:
        """Return each signal by its name: one value for each item, or an array of users x items."""
        rows, profiles = histories.rows, self.profiles(histories)
        popularity = self._item_signals["popularity"]
        mainstream = _mean_by_user(rows, popularity)
        signals = self._item_signals | {
            "mainstream": mainstream * popularity,
            "together": self._together(profiles),
        }
        if "content" in self.weights:
            signals["content"] = self._content(profiles)
        if "niche" in self.weights:
            signals["niche"] = -mainstream * signals["content"]
            signals["overlap"] = np.minimum(signals["together"], MOST_OVERLAP) * signals["content"]
        if "rarity" in self.weights:
            signals["rarity"] = _mean_by_user(rows, self._rarities) * self._rarities
        if "again" in self.weights:
            own = np.ones(rows.nnz), np.log(histories.counts.data), -np.log(_row_places(histories))
            for name, values in zip(("again", "often", "latest"), own, strict=True):
                signals[name] = _with_values(rows, values).toarray()
        return signals

    def blend(self, signals: dict[str, np.ndarray]) -> np.ndarray:
        """Return the weighted sum of the signals."""
        scores = np.zeros(1, np.float32)
        for name in sorted(signals, key=lambda name: signals[name].ndim):
            term = np.float32(self.weights[name]) * signals[name]
            scores = np.add(term, scores, out=term)
        return scores

    def profiles(self, histories: Histories) -> csr_array:
        """Return the rows with their weights: with time, an earlier one weighs less."""
        if not self.fading:
            return histories.rows.astype(np.float32)
        return _with_values(histories.rows, _row_places(histories) ** -self.fading)

    def tastes(self, profiles: csr_array) -> csr_array:
        """Return users x features: the sum of the features of each profile's items, at norm 1."""
        return _at_norm_1(profiles @ self.rare_features)

    def similarities(self, item: int) -> np.ndarray:
        """Blend the cosines of the places and of the features by the weights of their signals."""
        by_places, by_features = (
            max(self.weights.get(name, 0), 0.1) for name in ("together", "content")
        )
        alike = by_places * np.maximum(vector_cosines(self._tastes_of_items, item), 0)
        return (alike + by_features * self._index.similarities(item)) / (by_places + by_features)

    def with_items(self, n_items: int, features: csr_array) -> Self:
        return replace(
            self,
            counts=padded(self.counts, n_items),
            recent_counts=padded(self.recent_counts, n_items),
            places=padded(self.places, n_items),
            features=features,
        )

    @cached_property
    def rare_features(self) -> csr_array:
        """The features at norm 1 again, after weighing down those that many rows have."""
        frequencies = self.counts @ abs(self.features) / self.counts.sum()
        values = self.features.data / np.sqrt(frequencies[self.features.indices] + 0.002)
        return _at_norm_1(_with_values(self.features, values))

    @cached_property
    def feature_columns(self) -> np.ndarray:
        """For each feature, the number of the items file's column that it comes from."""
        return self.column_starts.searchsorted(np.arange(self.features.shape[1]), "right") - 1

    @cached_property
    def _item_signals(self) -> dict[str, np.ndarray]:
        signals = {"popularity": _log_shares(self.counts)}
        for name, counts in zip(("recent", "lately"), self.recent_counts.T, strict=False):
            signals[name] = _log_shares(counts)
        if "commonness" in self.weights:
            everyone = self.counts @ self.rare_features
            cosines = self.rare_features @ everyone / max(np.linalg.norm(everyone), 1e-30)
            signals["commonness"] = _steep(cosines.astype(np.float32))
        return signals

    @cached_property
    def _rarities(self) -> np.ndarray:
        """For each item, a value that falls from 1 to 0 as its count rises past `rare_count`."""
        return (1 / (1 + (_or_median(self.counts) / self.rare_count) ** 2)).astype(np.float32)

    @cached_property
    def _for_everyone(self) -> np.ndarray:
        return self._item_signals.get("recent", 0) + self._item_signals["popularity"] / 4

    @cached_property
    def _index(self) -> FeatureIndex:
        return FeatureIndex(self.rare_features)

    @cached_property
    def _tastes_of_items(self) -> np.ndarray:
        """The places less their mean, which is popularity, with weak directions weighed down."""
        mean = self.counts @ self.places / self.counts.sum()
        strengths = self.counts**1.5 @ self.places**2
        return (self.places - mean * self.places.any(axis=1, keepdims=True)) * strengths

    @cached_property
    def _outputs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The items that have a place; its direction in whole numbers; and its length x count."""
        placed = np.flatnonzero(self.places.any(axis=1))
        places = self.places[placed]
        return placed, _whole(places), np.linalg.norm(places, axis=1) * self.counts[placed]

    def _together(self, profiles: csr_array) -> np.ndarray:
        placed, directions, lengths = self._outputs
        inputs = _with_values(profiles, profiles.data * np.sqrt(self.counts[profiles.indices]))
        chances = _whole(inputs @ self.places) @ directions.T
        chances *= lengths
        if len(placed) == len(self.counts):
            return log_relative(chances, profiles)
        together = np.zeros(profiles.shape, np.float32)
        if len(placed):
            together[:, placed] = log_relative(chances, profiles[:, placed])
        return together

    def _content(self, profiles: csr_array) -> np.ndarray:
        tastes, found = self.tastes(profiles), np.empty(profiles.shape, np.float32)
        tastes.data *= self.column_weights[self.feature_columns[tastes.indices]]
        size = max(1, min(BLOCK_CELLS // tastes.shape[1], 32))
        for start in range(0, len(found), size):
            block = tastes if len(found) <= size else tastes[start : start + size]
            found[start : start + size] = self._index.products(block.toarray(order="F").T).T
        return _steep(found)


def log_relative(chances: np.ndarray, profiles: csr_array) -> np.ndarray:
    """Turn chances, in place, into logarithms of their share of each user's `BEST` new items'.

    Own items get a value too: a list may repeat them, and the attacks read what leaks from it.
    """
    np.maximum(chances, 0, out=chances)
    own = np.repeat(np.arange(len(chances)), np.diff(profiles.indptr)), profiles.indices
    best = min(BEST, chances.shape[1])
    of_own, chances[own] = chances[own], 0
    scales = FLOOR * np.maximum(np.partition(chances, -best)[:, -best:].mean(axis=1), 1e-30)
    chances[own] = np.minimum(of_own, MOST * scales[own[0]])
    chances /= scales[:, None]
    chances += 1
    return np.log(chances, out=chances)


def _steep(cosines: np.ndarray) -> np.ndarray:
    np.maximum(cosines, 0, out=cosines)
    cosines *= STEEPNESS
    cosines += 1
    return np.log(cosines, out=cosines)


def _log_shares(counts: np.ndarray) -> np.ndarray:
    """Return log counts, less that of a typical row's item."""
    logs = np.log(_or_median(counts) + 0.05 * counts[counts > 0].mean())
    return (logs - np.average(logs, weights=counts)).astype(np.float32)


def _or_median(counts: np.ndarray) -> np.ndarray:
    """Give each item that was added after the training the median count."""
    return np.where(counts > 0, counts, np.median(counts[counts > 0]))


def _mean_by_user(rows: csr_array, values: np.ndarray) -> np.ndarray:
    """Return a column with the mean value of each user's items."""
    return ((rows @ values) / np.maximum(np.diff(rows.indptr), 1)).astype(np.float32)[:, None]


def _row_places(histories: Histories) -> np.ndarray:
    """Number each user's rows from 1 for the latest. Rows of one age share their middle place."""
    starts = histories.rows.indptr
    users = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    # Complex numbers sort by user and then by age.
    keys = users + 1j * (0 if histories.ages is None else histories.ages.data)
    ordered = np.sort(keys)
    return (ordered.searchsorted(keys) + ordered.searchsorted(keys, "right") + 1) / 2 - starts[
        users
    ]


def _whole(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.rint(vectors * (EXACT_NORM / np.maximum(norms, 1e-30)))


def _with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def _at_norm_1(matrix: csr_array) -> csr_array:
    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    norms = np.sqrt(np.bincount(owners, np.square(matrix.data, dtype=np.float64)))
    return _with_values(matrix, matrix.data / np.maximum(norms[owners], 1e-30))
