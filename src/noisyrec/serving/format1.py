"""Reading a release's folder of format 1, which every later version has to serve as it was."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .content import FeatureIndex
from .histories import Histories
from .ranker import Ranker

_RANKERS = {
    "Hybrid": ".format1:Format1Hybrid",
    "Content": ".content:ContentRanker",
    "EASE": ".kept_ranker:EaseRanker",
    "iALS": ".kept_ranker:AlsRanker",
}


def upgraded(described: dict[str, Any]) -> dict[str, Any]:
    """Return the model.json of format 1 with the keys that format 2 has."""
    shared = {"confidence": described.get("confidence")}
    if weights := described.get("weights"):
        shared["weights"] = {"dtype": "float32", "shape": [5], "values": weights}
    added = {"shared": shared, "repeats": False, "as_of": None, "catalogue": None}
    return described | added | {"ranker": _RANKERS[described["model"]]}


@dataclass(frozen=True)
class Format1Hybrid(Ranker):
    """A weighted sum of five signals. An empty history gets the list by popularity."""

    popularity: np.ndarray
    features: csr_array
    commonness: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    shared = ("weights",)

    def scores(self, histories: Histories) -> np.ndarray:
        rows = histories.rows
        mainstream = (rows @ self.popularity) / np.maximum(rows.sum(axis=1), 1)
        signals = [
            self.popularity,
            np.outer(mainstream, self.popularity),
            _relative(self._index.cosines(rows), rows),
            self.commonness,
            np.log(_relative((rows @ self.inputs) @ self.outputs.T, rows) + 0.2),
        ]
        scores = np.zeros(rows.shape, np.float32)
        for weight, signal in zip(self.weights, signals, strict=True):
            scores += weight * signal
        scores[np.diff(rows.indptr) == 0] = self.popularity
        return scores

    def similarities(self, item: int) -> np.ndarray:
        alone = Histories.of_events(np.array([0]), np.array([item]), (1, len(self.inputs))).rows
        signals = np.stack([self._index.similarities(item), self.outputs @ self.inputs[item]])
        return _relative(signals, alone[[0, 0]]).sum(axis=0)

    @cached_property
    def _index(self) -> FeatureIndex:
        return FeatureIndex(self.features)


def _relative(values: np.ndarray, rows: csr_array) -> np.ndarray:
    """Divide each user's values, from 0 up, by the mean of the best ten that the user lacks."""
    np.maximum(values, 0, out=values)
    values[rows.nonzero()] = 0
    best = min(10, values.shape[1])
    values /= np.maximum(np.partition(values, -best)[:, -best:].mean(axis=1), 1e-30)[:, None]
    return values
