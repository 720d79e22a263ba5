"""Placing items in a space of tastes: by their features, and by their users' other items."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, with_values
from noisyrec.parallel import spans
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget

SENSITIVITY = {USER: 1.0, INTERACTION: 1.5}
# The features' main directions, found among so many of the most frequent items.
TRAITS, LANDMARKS = 64, 1_000
BLOCK_ROWS = 1 << 14


def by_rarity(features: csr_array, counts: np.ndarray) -> csr_array:
    """At norm 1 again, after weighing down the features that many rows have, as IDF does."""
    frequencies = counts @ abs(features) / counts.sum()
    values = features.data / np.sqrt(frequencies[features.indices] + 0.002)
    items, _ = pairs(features)
    norms = np.sqrt(np.bincount(items, values**2))
    return with_values(features, (values / np.maximum(norms[items], 1e-30)).astype(np.float32))


def main_traits(features: csr_array, counts: np.ndarray) -> np.ndarray:
    """Items x traits: the features' principal components, where an item weighs as its count."""
    if not features.nnz:
        return np.zeros((len(counts), 0))
    top = np.argsort(-counts, kind="stable")[:LANDMARKS]
    landmarks, shares = features[top], counts[top] / counts[top].sum()
    alike = (landmarks @ landmarks.T).toarray().astype(np.float64)
    means, roots = alike @ shares, np.sqrt(shares)[:, None]
    alike += shares @ means - means - means[:, None]
    values, axes = eigh(roots * alike * roots.T, driver="evd")
    main = np.flatnonzero(values > 1e-5)[::-1][:TRAITS]
    mixes = roots * axes[:, main] / np.sqrt(values[main])
    mixes -= np.outer(shares, mixes.sum(axis=0))
    return centred(features @ (landmarks.T @ mixes.astype(np.float32)), counts)


def centred(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return vectors - counts @ vectors / counts.sum()


def evened(traits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each at about the same variance, but for the faintest."""
    variances = np.average(traits**2, axis=0, weights=counts)
    return traits / np.sqrt(variances + 0.03 * variances.max(initial=0))


def in_unit_ball(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Centred, and scaled so that most frequent items have a norm of 1, and none has more."""
    vectors = centred(vectors, counts)
    norms = np.linalg.norm(vectors, axis=1)
    radius = 0.7 * np.sqrt(np.average(norms**2, weights=counts))
    return (vectors / np.maximum(norms, max(radius, 1e-12))[:, None]).astype(np.float32)


def context_sums(
    rows: csr_array, places: np.ndarray, kept: np.ndarray, budget: Budget
) -> np.ndarray:
    """For each kept item, the sum over its users of where their other items lie.

    `places` has a norm of at most 1 for each item. Let t be their sum over a user's other items.

    For the user unit, each of the user's k kept items gets `t / (|t| sqrt(k))`, so all together
    have a norm of at most 1.

    For an interaction, each gets `t / max(|t|, sqrt(n))`, where the user has n rows. That is the
    nearest point to `t / sqrt(n)` in the unit ball, and taking it brings no two points further
    apart. One more row adds a vector of norm at most 1 to its own item. Each of the n others
    moves by at most `1 / sqrt(n + 1)` through t, and by `1 - sqrt(n / (n + 1))` through n.
    Together that is `sqrt(n / (n + 1)) (1 + sqrt(n + 1) - sqrt(n))`, which peaks below 1.11 at
    n = 5. And `1 + 1.11^2` is below `1.5^2`.
    """
    totals, over_kept = rows @ places, rows[:, kept]
    users, items = pairs(over_kept)
    sums = np.zeros((len(kept), places.shape[1]))
    for block in spans(len(users), BLOCK_ROWS):
        who, which = users[block], items[block]
        others = totals[who] - places[kept[which]]
        norms = np.sqrt(np.einsum("ij,ij->i", others, others, dtype=np.float64))
        if budget.unit == USER:
            divisors = np.maximum(norms, 1e-3) * np.sqrt(lengths(over_kept)[who])
        else:
            divisors = np.maximum(norms, np.sqrt(lengths(rows)[who]))
        cells = (which, np.arange(len(who)))
        owners = csr_array((np.ones(len(who)), cells), shape=(len(kept), len(who)))
        sums += owners @ budget.rounded(others / divisors[:, None])
    return sums


def agreement(rows: csr_array, places: np.ndarray, budget: Budget) -> np.ndarray:
    """The sum over users of how far their items' `places` agree: 0 by chance.

    A user adds the mean product of two of their places, times 4 and cut to
    between -1 and 1. So a user moves the sum by at most 1, and a change of their rows by 2.
    """
    n = np.maximum(lengths(rows), 2)
    products = np.square(rows @ places).sum(axis=1) - rows @ np.square(places).sum(axis=1)
    return budget.rounded(np.clip(4 * products / (n * (n - 1.0)), -1, 1)).sum(keepdims=True)


def whitened(
    lifts: np.ndarray, counts: np.ndarray, floor: float, rank: int | None = None, ridge: float = 0
) -> np.ndarray:
    """The main directions of the `lifts`, each at the same strength unless it is weak.

    A direction counts half if its energy, the sum of squares of `counts * lifts`, is `floor` plus
    `ridge` times the largest. This is EASE's filter on the eigenvalues.
    """
    values, axes = np.linalg.eigh((lifts.T * counts**1.5) @ lifts)
    main = np.flatnonzero(values > 1e-10 * values.max(initial=0))[::-1][:rank]
    turned = lifts @ axes[:, main]
    energies = counts**2 @ turned**2
    shares = energies / (energies + floor + ridge * energies.max(initial=0))
    return turned * np.sqrt(shares / values[main])
