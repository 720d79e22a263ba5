"""Recommending by the items' public features alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.models.contract import RankerModel
from noisyrec.serving.content import ContentRanker

# Planning does not know how many features an item has. Text has about so many.
USUAL_FEATURES = 50


class Content(RankerModel):
    """An item scores the cosine between its features and the sum of those of the user's items.

    It learns nothing, so it knows no popularity either: all items tie for an empty profile.
    """

    deterministic = True
    reads_other_users = False

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, features: csr_array
    ) -> None:
        self.ranker, self.rows = ContentRanker(features), rows

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        cells = size.items * USUAL_FEATURES
        return Cost(16 * cells / 1e6, 30 * size.test_users * cells / FLOPS)
