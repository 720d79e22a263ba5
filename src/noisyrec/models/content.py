"""Recommending by the items' public features alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.models.contract import Model
from noisyrec.serving.hybrid import cosines

# Planning does not know how many features an item has. Text has about so many.
USUAL_FEATURES = 50


class Content(Model):
    """An item scores the cosine between its features and the sum of those of the user's items.

    It learns nothing, so it knows no popularity either: all items tie for an empty profile.
    """

    deterministic = scores_new_users = True
    reads_other_users = False

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, features: csr_array
    ) -> None:
        self.features, self._scorer = features, _Profiles(features, rows)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._scorer.scores(users)

    def for_profiles(self, profiles: csr_array) -> "_Profiles":
        return self._scorer.for_profiles(profiles)

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        cells = size.items * USUAL_FEATURES
        return Cost(16 * cells / 1e6, 30 * size.test_users * cells / FLOPS)


@dataclass(frozen=True)
class _Profiles:
    features: csr_array
    profiles: csr_array

    thread_safe = True

    def for_profiles(self, profiles: csr_array) -> "_Profiles":
        return replace(self, profiles=profiles)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return cosines(self.profiles[users], self.features)
