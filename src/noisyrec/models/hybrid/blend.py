"""Learning Hybrid's weights: which blend of the signals finds the rows that users hide?

The blend is a conditional logit over each user's shortlist, fitted by Newton's method. Each step
reads the users through one short sum, to which a private model adds noise.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.models.hybrid.counts import PER_USER
from noisyrec.parallel import spans
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import STEEPNESS, HybridRanker

# About how far each signal's weight varies from data to data.
SPREADS = {
    "popularity": 0.5,
    "mainstream": 0.7,
    "together": 0.9,
    "content": 1.2,
    "niche": 0.3,
    "overlap": 0.3,
    "commonness": 1.5,
    "recent": 0.7,
    "lately": 0.7,
    "again": 1.5,
    "often": 1.0,
    "latest": 0.6,
    "neighbours": 0.9,
}
# The signals that are `content` times a factor.
WITH_CONTENT = ("content", "niche", "overlap")
# The same for the logarithm of a feature column's weight.
COLUMN_SPREAD = 0.8
# A user's best items, and random ones, which keep the blend from lifting what the best lack.
SHORTLIST, DECOYS = 100, 50
BLOCK_CELLS = 1 << 20
# A user's part is divided by its norm, or by this if that is more.
LEAST_NORM = 0.8
# In deviations of the noise, for five weights. It is added to the curvature.
DAMPING = 3.5
Blended = TypeVar("Blended", bound=HybridRanker)


@dataclass(frozen=True)
class Shortlists:
    """The shortlists of the users who have a hidden item on theirs."""

    names: tuple[str, ...]
    # Users x items x signals.
    signals: np.ndarray
    # Users x items x feature columns: each column's part of the cosine behind `content`.
    cosines: np.ndarray
    # Users x items: 1 in all, shared among the user's hidden items.
    targets: np.ndarray
    # False where a user has too few items left to fill the list.
    listed: np.ndarray

    @classmethod
    def of(
        cls,
        ranker: HybridRanker,
        histories: Histories,
        hidden_events: np.ndarray,
        left_out: np.ndarray,
        random: np.random.Generator,
    ) -> "Shortlists":
        """Make a list for each user who hides events, from their own rows and draws alone.

        No list holds the items that are `left_out`.
        """
        (n_users, n_items), names = histories.shape, tuple(ranker.weights)
        decoys = random.integers(n_items, size=DECOYS)
        offsets, (owners, items, _) = random.integers(n_items, size=n_users), histories.events()
        n_hidden = np.bincount(owners, hidden_events, n_users)
        is_asked = (n_hidden > 0) & (n_hidden < np.bincount(owners, minlength=n_users))
        asked = np.flatnonzero(is_asked)
        shown = histories[asked].where(~hidden_events[is_asked[owners]])
        hidden = from_pairs(owners[hidden_events], items[hidden_events], histories.shape)[asked]
        offsets = offsets[asked, None]
        shape = len(asked), min(SHORTLIST + DECOYS, n_items)
        signals = np.zeros((*shape, len(names)), np.float32)
        cosines = np.zeros((*shape, len(ranker.column_weights)), np.float32)
        hits, listed = np.zeros(shape, bool), np.zeros(shape, bool)
        for who in spans(len(asked), max(1, BLOCK_CELLS // max(n_items, ranker.features.shape[1]))):
            histories = shown[who]
            users = np.arange(histories.shape[0])[:, None]
            whole = ranker.signals(histories)
            scores = ranker.blend(whole)
            scores[users, (decoys + offsets[who]) % n_items] = np.inf
            scores[:, left_out] = -np.inf
            if not shown.repeats:
                scores[pairs(histories.rows)] = -np.inf
            best = users, np.argpartition(scores, -shape[1])[:, -shape[1] :]
            for at, name in enumerate(names):
                signals[who, :, at] = np.broadcast_to(whole[name], scores.shape)[best]
            if "content" in names:
                cosines[who] = _column_cosines(ranker, histories, best[1])
            listed[who] = scores[best] > -np.inf
            hits[who] = listed[who] & (hidden[who].toarray()[best] > 0)
        found = hits.any(axis=1)
        targets = (hits[found] / hits[found].sum(axis=1, keepdims=True)).astype(np.float32)
        return cls(names, signals[found], cosines[found], targets, listed[found])

    @property
    def spreads(self) -> np.ndarray:
        columns = [COLUMN_SPREAD] * self.cosines.shape[2]
        return np.array([*map(SPREADS.__getitem__, self.names), *columns], np.float32)

    def parts(self, values: np.ndarray) -> np.ndarray:
        """Return, for each user, the log-likelihood's gradient and its curvature's upper triangle.

        `values` are the signals' weights, and then the logarithms of the feature columns'. Each
        user's part is scaled to a norm of at most 1. So a user moves the sum by at most 1, and any
        change of their rows, which swaps one part for another, by at most 2.
        """
        weights, logs = np.split(values.astype(np.float32), [len(self.names)])
        # How the scores change with each of the values.
        slopes = np.concatenate([self.signals, STEEPNESS * np.exp(logs) * self.cosines], axis=2)
        if "content" in self.names:
            at, by_column = [*map(self.names.index, WITH_CONTENT)], slopes[..., len(weights) :]
            factors = slopes[..., at] / np.maximum(slopes[..., at[:1]], 1e-9)
            inside = 1 + np.maximum(by_column.sum(axis=2), 0)
            slopes[..., at] = factors * np.log(inside)[..., None]
            by_column *= (factors @ weights[at] * (inside > 1) / inside)[..., None]
        scores = np.where(self.listed, slopes[..., : len(weights)] @ weights, -np.inf)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        centred = (slopes - chances[:, None] @ slopes) * self.spreads
        gradients = (self.targets[:, None] @ centred)[:, 0]
        curvatures = (centred.mT * chances[:, None]) @ centred
        parts = np.hstack([gradients, curvatures[:, *np.triu_indices(len(values))]], dtype=float)
        return parts / np.maximum(np.linalg.norm(parts, axis=1, keepdims=True), LEAST_NORM)


def _column_cosines(ranker: HybridRanker, histories: Histories, items: np.ndarray) -> np.ndarray:
    """Return users x their `items` x feature columns: each column's part of the cosine."""
    tastes, n_columns = ranker.tastes(ranker.profiles(histories)), len(ranker.column_weights)
    features = ranker.rare_features[items.ravel()]
    cells, which = pairs(features)
    products = features.data * tastes.toarray()[cells // items.shape[1], which]
    cells = cells * n_columns + ranker.feature_columns[which]
    return np.bincount(cells, products, items.size * n_columns).reshape(*items.shape, n_columns)


def fitted(ranker: Blended, lists: Shortlists, budget: Budget, share: float, steps: int) -> Blended:
    """Fit the ranker's weights with a `share` of the budget. Noise keeps them near their start."""
    values = np.append([*ranker.weights.values()], np.log(ranker.column_weights))
    sensitivity, n = PER_USER[budget.unit], len(values)
    noise = sensitivity * budget.noise(share / steps)
    curvatures = np.zeros((n, n))
    for step in range(1, steps + 1):
        total = budget.rounded(lists.parts(values)).sum(axis=0)
        total = budget.release(total, sensitivity=sensitivity, share=share / steps)
        # The curvature changes little from step to step, and its mean has less noise.
        curvatures[np.triu_indices(n)] += total[n:]
        sizes, axes = np.linalg.eigh(curvatures / step, "U")
        damped = np.maximum(sizes, 0) + DAMPING * noise * math.sqrt(n / 5) + 1
        values = values + lists.spreads * np.clip(axes @ (total[:n] @ axes / damped), -2, 2)
    weights, logs = np.split(values, [len(lists.names)])
    return replace(
        ranker,
        weights=dict(zip(lists.names, weights.round(4).tolist(), strict=True)),
        column_weights=np.exp(np.clip(logs, -5, 5)).astype(np.float32),
    )
