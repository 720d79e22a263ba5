"""Hybrid under central or distributed DP."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.items.features import FeatureColumn
from noisyrec.models.content import USUAL_FEATURES
from noisyrec.models.contract import RankerModel
from noisyrec.models.hybrid import route
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import HybridRanker
from noisyrec.values import Size


class PrivateHybrid(RankerModel):
    """It ranks all items. `max_items` bounds those that get a place from their co-occurrences."""

    units = (USER, INTERACTION)
    rounds_parts = True
    # A user's k rows move each release by at most sqrt(k) times its sensitivity.
    group_exponent = 0.5
    item_counts: np.ndarray
    ranker: HybridRanker

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        features: csr_array,
        feature_columns: Sequence[FeatureColumn],
        budget: Budget,
        histories: Histories | None = None,
        max_items: Size | None = None,
    ) -> None:
        histories, limit = histories or Histories(rows), max_items or route.MAX_ITEMS
        fit = route.fit(histories, features, feature_columns, budget, random, max_items=limit)
        self.ranker, self.item_counts, self.chosen = fit.ranker, fit.released_counts, fit.chosen
        # The only direction that is left is popularity.
        if self.ranker.places.shape[1] < 2 and not features.nnz and histories.ages is None:
            weights = dict.fromkeys(self.ranker.weights, 0.0) | {"popularity": 1.0}
            self.ranker, self.personalised = replace(self.ranker, weights=weights), False
            self.chosen = {"kept_items": 0, "rank": 0}
            self.notices = [
                "no pattern among the items stands out from the noise, so every user gets the list "
                "of noisy popularity. Public `features`, a larger epsilon or more users would help."
            ]

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        rank = settings.get("rank", route.MAX_RANK)
        placed = min(size.items, settings.get("max_items") or route.MAX_ITEMS)
        asked = replace(size, test_users=min(size.users, route.FEWEST_USERS))
        cells = rank * (60 * placed + 12 * size.items)
        return Cost(
            250 + (cells + 2_000 * size.items + 150 * size.rows + 100 * size.users) / 1e6,
            rank * (200 * size.rows + 300 * rank * placed) / FLOPS
            + cls.scoring_cost(asked, settings).seconds,
        )

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        cells = size.test_users * size.items
        return Cost(150 + 1_500 * size.items / 1e6, (600 + 15 * USUAL_FEATURES) * cells / FLOPS)
