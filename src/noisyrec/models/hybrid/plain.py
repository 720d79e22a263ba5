"""Hybrid without DP: features, counts and co-occurrences, in a blend that is learnt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, diags_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.matrix import lengths, without
from noisyrec.models.contract import Model
from noisyrec.models.hybrid import blend
from noisyrec.models.hybrid.private import PrivateHybrid
from noisyrec.parallel import spans
from noisyrec.serving.hybrid import BLOCK_CELLS, Profiles, Ranker, log_relative
from noisyrec.values import Width

START = np.array([0, 0.2, 1.5, -1.0, 1.3, 0.6])
BLEND_STEPS, ITERATIONS = 5, 4
# In median eigenvalues.
RIDGE = 3


class Hybrid(Model):
    """It hides some rows to learn the blend, and then learns the signals again from all rows."""

    deterministic = scores_new_users = True
    private: ClassVar[str | None] = "noisyrec.models.hybrid.private:PrivateHybrid"

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        features: csr_array,
        rank: Width = 128,
    ) -> None:
        # Fixed draws, so that the model trains once whatever the seeds.
        draws = np.random.default_rng(0)
        asked, hidden = blend.hidden_rows(rows, draws, rows.shape[0])
        first = _fitted(without(rows, hidden), features, rank)
        lists = blend.Shortlists.of(first, rows, asked, hidden, draws)
        weights = blend.fitted_weights(lists.slopes, first.weights, BLEND_STEPS, noise=0)
        self._scorer = Profiles(replace(_fitted(rows, features, rank), weights=weights), rows)
        self.chosen = blend.named(weights)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._scorer.scores(users)

    def for_profiles(self, profiles: csr_array) -> Profiles:
        return self._scorer.for_profiles(profiles)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        rank, lines = settings["rank"], size.users + size.items
        asked = replace(size, test_users=int(blend.users_asked(size.users, size.items)))
        return Cost(
            200 + (40 * rank * lines + 1_000 * size.items + 80 * size.rows) / 1e6,
            rank * (500 * size.rows + 100 * rank * lines) / FLOPS
            + cls.scoring_cost(asked, settings).seconds,
        )

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        shared = PrivateHybrid.scoring_cost(size, settings)
        return Cost(
            shared.megabytes + (8 * settings["rank"] * size.items + 40 * size.rows) / 1e6,
            shared.seconds + 30 * size.test_users * size.rows / FLOPS,
        )


@dataclass(frozen=True)
class _WithNeighbours(Ranker):
    """One more signal: the items of users who are alike, which low rank misses on sparse data."""

    # The training rows, where a user with many weighs less.
    others: csr_array
    # Per item: how much it says that two users share it.
    rarity: np.ndarray

    def signals(self, profiles: csr_array) -> list[np.ndarray]:
        votes = np.empty(profiles.shape, np.float32)
        for block in spans(len(votes), max(1, BLOCK_CELLS // self.others.shape[0])):
            alike = self.others @ (profiles[block].toarray() * self.rarity).T.copy()
            votes[block] = (self.others.T @ alike**2).T
        return [*super().signals(profiles), log_relative(votes, profiles)]


def _fitted(rows: csr_array, features: csr_array, rank: int) -> Ranker:
    """Low-rank EASE, on rows that weigh less for heavy users and for popular items."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1]) + 1.0
    sizes = np.maximum(lengths(rows), 1)
    scales = counts[:, None] ** 0.25
    halves = _halves(_scaled(rows, sizes**-0.25, counts**-0.25), rank)
    ranker = blend.ranker_of(counts, features, halves / scales, halves * scales, START)
    rarity = (counts**-0.25).astype(np.float32)
    others = _scaled(rows, sizes**-0.35, np.ones(len(counts)))
    return _WithNeighbours(**vars(ranker), others=others, rarity=rarity)


def _scaled(rows: csr_array, by_user: np.ndarray, by_item: np.ndarray) -> csr_array:
    return (diags_array(by_user) @ rows @ diags_array(by_item)).astype(np.float32)


def _halves(matrix: csr_array, rank: int) -> np.ndarray:
    """H of low rank with `H H'` near `G (G + ridge I)^-1`, for `G = matrix' matrix`.

    Subspace iteration finds G's main directions (Halko, Martinsson and Tropp 2011).
    """
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], rank), np.float32)
    for _ in range(ITERATIONS):
        basis = matrix.T @ (matrix @ basis)
        squares, axes = np.linalg.eigh(basis.T.astype(np.float64) @ basis)
        clear = squares > 1e-10 * squares[-1]
        basis = basis @ (axes[:, clear] / np.sqrt(squares[clear])).astype(np.float32)
        if not clear.any():
            return basis
    values = np.sqrt(squares[clear])
    return basis * np.sqrt(values / (values + RIDGE * np.median(values)))
