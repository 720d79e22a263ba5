"""Hybrid without DP: the private model's route without noise, and one more signal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, diags_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.items.features import FeatureColumn
from noisyrec.data.matrix import lengths
from noisyrec.models.contract import RankerModel
from noisyrec.models.hybrid import route
from noisyrec.models.hybrid.private import PrivateHybrid
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import HybridRanker, log_relative
from noisyrec.values import Width

# The route's rules divide by the noise, so they are told of a very faint one.
FAINT_EPSILON = 20_000
# A user's most similar so many others vote, each with the square of that similarity.
NEIGHBOURS = 300
# With their signal, the blend starts from other weights.
START = {"popularity": -0.2, "together": 1.0, "neighbours": 1.0}


class Hybrid(RankerModel):
    """Blend popularity, public features and co-occurrences, and with time also recent counts."""

    deterministic = True
    private: ClassVar[str | None] = "noisyrec.models.hybrid.private:PrivateHybrid"

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        features: csr_array,
        feature_columns: Sequence[FeatureColumn],
        histories: Histories | None = None,
        rank: Width = route.MAX_RANK,
    ) -> None:
        # Fixed draws, so that the model trains once whatever the seeds.
        draws, self.rows = np.random.default_rng(0), histories or Histories(rows)
        budget = Budget(FAINT_EPSILON, 1e-5, USER, draws)
        budget.add_noise = lambda total, sensitivity, noise, sampled: total
        given = self.rows, features, feature_columns, budget, draws
        fit = route.fit(*given, max_rank=rank, extend=_WithNeighbours.of)
        self.ranker, self.chosen = fit.ranker, fit.chosen

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        shared = PrivateHybrid.cost(size, settings)
        return Cost(shared.megabytes + 40 * size.rows / 1e6, 1.5 * shared.seconds)

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        shared = PrivateHybrid.scoring_cost(size, settings)
        return Cost(
            shared.megabytes + 40 * size.rows / 1e6,
            shared.seconds + size.test_users * (1e7 + 5 * size.rows) / FLOPS,
        )


@dataclass(frozen=True)
class _WithNeighbours(HybridRanker):
    """One more signal: the items of users who are alike, which low rank misses on sparse data.

    It holds the training rows, so no private model can have it.
    """

    # A user with many rows weighs less.
    others: csr_array

    @classmethod
    def of(cls, ranker: HybridRanker, histories: Histories) -> "_WithNeighbours":
        own = {field.name: getattr(ranker, field.name) for field in fields(HybridRanker)}
        if "neighbours" not in ranker.weights:
            own["weights"] = ranker.weights | START
        by_user = diags_array(np.maximum(lengths(histories.rows), 1) ** -0.35)
        return cls(**own, others=(by_user @ histories.rows).astype(np.float32))

    def signals(self, histories: Histories) -> dict[str, np.ndarray]:
        profiles = self.profiles(histories)
        alike = profiles @ self._users_by_item
        for start, stop in pairwise(alike.indptr):
            if stop - start > NEIGHBOURS:
                values = alike.data[start:stop]
                values[values.argpartition(-NEIGHBOURS)[:-NEIGHBOURS]] = 0
        alike.eliminate_zeros()
        alike.data **= 2
        votes = (alike @ self.others).toarray()
        return super().signals(histories) | {"neighbours": log_relative(votes, profiles)}

    @cached_property
    def _users_by_item(self) -> csr_array:
        """Items x users. A rare item says more about two users who share it."""
        by_item = self.others.T.tocsr()
        return (diags_array((lengths(by_item) + 1) ** -0.25) @ by_item).astype(np.float32)
