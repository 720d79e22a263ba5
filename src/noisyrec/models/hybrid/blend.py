"""Learning Hybrid's weights: which blend of the signals finds the rows that users hide?

The blend is a conditional logit over each user's shortlist, fitted by Newton's method. Each step
reads the users through one short sum, to which a private model adds noise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, lengths, pairs, positions, without
from noisyrec.models.hybrid.tastes import by_rarity
from noisyrec.parallel import spans
from noisyrec.serving.hybrid import BLOCK_CELLS, Ranker, relative

# Only Hybrid without DP has the last signal.
SIGNALS = ("popularity", "mainstream", "content", "commonness", "together", "neighbours")
# About how far each weight varies from data to data.
SPREAD = np.array([0.7, 1.4, 2.0, 2.0, 0.9, 0.9])
# The weights that a private model starts from, by what it has learnt from.
BY_FEATURES = np.array([0.7, 0.45, 4.0, -2.8, 0.5])
BY_BOTH = np.array([0.2, 0.3, 1.8, -1.3, 1.7])
BY_ROWS = np.array([0.1, 0.25, 0, 0, 1.8])
BY_COUNTS = np.array([1.0, 0, 0, 0, 0])
# A user's best items, and random ones, which keep the blend from lifting what the best lack.
SHORTLIST, DECOYS = 100, 50
# So many users are enough for five weights, and fewer must do on a large catalogue.
MOST_USERS, FEWEST_USERS, MOST_CELLS = 6_000, 1_500, 1e8


def start_by_features(cover: float) -> np.ndarray:
    """The co-occurrences weigh more as they `cover` more of the counts."""
    return BY_FEATURES + min(cover / 0.6, 1) * (BY_BOTH - BY_FEATURES)


def ranker_of(
    counts: np.ndarray,
    features: csr_array,
    inputs: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
) -> Ranker:
    """`counts` are above 0."""
    popularity = np.log(counts) - np.average(np.log(counts), weights=counts)
    features, no_items = by_rarity(features, counts), csr_array((1, len(counts)))
    [commonness] = relative((features @ (counts @ features))[None], no_items)
    return Ranker(
        popularity.astype(np.float32),
        features,
        commonness.astype(np.float32),
        inputs.astype(np.float32),
        outputs.astype(np.float32),
        weights.astype(np.float32),
    )


def named(weights: np.ndarray) -> dict[str, float]:
    signals = zip(SIGNALS, weights, strict=False)
    return {f"{signal}_weight": round(float(weight), 3) for signal, weight in signals}


def users_asked(n_users: float, n_items: int) -> float:
    return min(n_users, MOST_USERS, max(MOST_CELLS / max(n_items, 1), FEWEST_USERS))


def hidden_rows(
    rows: csr_array, random: np.random.Generator, n_users: float
) -> tuple[np.ndarray, csr_array]:
    """A sample of the users, and every fourth of their rows; one row of those with two or three.

    Each user has their own draws, so one user's rows decide nothing about another's. The chance of
    being asked follows from `n_users`, the public number of users.
    """
    asked = random.random(rows.shape[0]) * n_users < users_asked(n_users, rows.shape[1])
    offsets, (users, items) = random.integers(12, size=rows.shape[0]), pairs(rows)
    sizes = lengths(rows)[users]
    turns = (positions(users) + offsets[users]) % np.minimum(sizes, 4)
    hidden = asked[users] & (sizes > 1) & (turns == 0)
    return np.flatnonzero(asked), from_pairs(users[hidden], items[hidden], rows.shape)


@dataclass(frozen=True)
class Shortlists:
    """Of the users who have a hidden item on their list."""

    # Users x items x signals.
    signals: np.ndarray
    # Users x items: 1 in all, shared among the user's hidden items.
    targets: np.ndarray
    # False where a user has too few items left to fill the list.
    listed: np.ndarray

    @classmethod
    def of(
        cls,
        ranker: Ranker,
        rows: csr_array,
        asked: np.ndarray,
        hidden: csr_array,
        random: np.random.Generator,
    ) -> "Shortlists":
        """Users without rows keep their place in a block, so that no other's rounding changes."""
        shown, length = without(rows, hidden), min(SHORTLIST + DECOYS, rows.shape[1])
        signals = np.zeros((len(asked), length, len(ranker.weights)))
        hits, listed = np.zeros(signals.shape[:2]), np.zeros(signals.shape[:2], bool)
        for block in spans(len(asked), max(1, BLOCK_CELLS // shown.shape[1])):
            profiles = shown[asked[block]]
            whole = ranker.signals(profiles)
            scores = ranker.blend(whole)
            users = np.arange(len(scores))[:, None]
            scores[users, random.integers(rows.shape[1], size=(len(users), DECOYS))] = np.inf
            scores[pairs(profiles)] = -np.inf
            best = users, np.argpartition(scores, -length)[:, -length:]
            signals[block] = np.dstack([np.broadcast_to(one, scores.shape)[best] for one in whole])
            hits[block] = hidden[asked[block]].toarray()[best]
            listed[block] = scores[best] > -np.inf
        found = hits.any(axis=1)
        targets = hits[found] / hits[found].sum(axis=1, keepdims=True)
        return cls(signals[found], targets, listed[found])

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        return self.parts(weights).sum(axis=0)

    def parts(self, weights: np.ndarray) -> np.ndarray:
        """For each user, the log-likelihood's gradient and its curvature's upper triangle.

        Each user's part is scaled to a norm of at most 1. So a user moves the sum by at most 1,
        and any change of their rows, which swaps one part for another, by at most 2.
        """
        scores = np.where(self.listed, self.signals @ weights, -np.inf)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        centred = (self.signals - chances[:, None] @ self.signals) * SPREAD[: len(weights)]
        gradients = (self.targets[:, None] @ centred)[:, 0]
        curvatures = (centred.mT * chances[:, None]) @ centred
        parts = np.hstack([gradients, curvatures[:, *np.triu_indices(len(weights))]])
        return parts / np.maximum(np.linalg.norm(parts, axis=1, keepdims=True), 0.5)


def fitted_weights(
    slopes: Callable[[np.ndarray], np.ndarray], start: np.ndarray, steps: int, noise: float
) -> np.ndarray:
    """The more `noise` a cell of the `slopes` has, the nearer the weights stay to the `start`."""
    weights, n = start.astype(np.float64), len(start)
    for _ in range(steps):
        total, curvature = slopes(weights), np.zeros((n, n))
        curvature[np.triu_indices(n)] = total[n:]
        values, axes = np.linalg.eigh(curvature, "U")
        damped = np.maximum(values, 0) + 2 * noise + 1
        weights = weights + SPREAD[:n] * (axes @ (total[:n] @ axes / damped))
    return weights.astype(np.float32)
