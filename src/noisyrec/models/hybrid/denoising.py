"""Undoing noise by empirical Bayes. It reads released values and public features only."""

import numpy as np

# A count of so many deviations is taken as it was released.
CLEAR = 8
# About how far an item's share of the latest rows is from its usual one, as a share of that.
PART_SPREAD = 1.0
# The variances that are tried: of what the features do not explain, and of a feature's effect.
OWN_VARIANCES = np.geomspace(1e-5, 0.3, 12)
EFFECT_VARIANCES = np.append(0, np.geomspace(1e-4, 3, 11))


def likely_counts(released: np.ndarray, noise: float) -> np.ndarray:
    """Return each count's posterior mean, which is above 0 and keeps the released ones' order.

    The prior is the distribution on a grid that makes the released counts most likely, found by EM
    (Kiefer and Wolfowitz 1956).
    """
    seen = np.clip(released / noise, -CLEAR, CLEAR + 4)
    sizes, edges = np.histogram(seen, 400, (-CLEAR, CLEAR + 4))
    middles, grid = (edges[1:] + edges[:-1]) / 2, np.geomspace(0.01, CLEAR + 4, 60)
    likelihoods = np.exp(-(np.subtract.outer(middles, grid) ** 2) / 2)
    prior = np.full(len(grid), 1 / len(grid))
    for _ in range(100):
        prior *= (sizes / (likelihoods @ prior)) @ likelihoods / len(seen)
        prior += 1e-12
    means = np.interp(seen, middles, (likelihoods @ (prior * grid)) / (likelihoods @ prior))
    # Beyond the grid, the means go on as the released counts do.
    at_clear = np.interp(CLEAR, middles, (likelihoods @ (prior * grid)) / (likelihoods @ prior))
    return noise * np.where(seen < CLEAR, means, at_clear + released / noise - CLEAR)


def likely_means(means: np.ndarray, variances: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Return all items' posterior means, from their `traits` and the first items' noisy `means`.

    Each column is taken as `traits @ effects + own + noise`, all Gaussian, where an item's noise
    has its `variances`. The two other variances are those that make the column most likely. So a
    rare item follows the items that are like it, and traits that explain nothing are ignored.
    """
    known, squares, n_columns = traits[: len(means)], means**2, means.shape[1]
    effects, owns = np.zeros((known.shape[1], n_columns), means.dtype), np.zeros_like(means[0])
    best = np.full(n_columns, -np.inf)
    for own in OWN_VARIANCES.tolist():
        precisions = 1 / (variances + own)
        weighted = known.T * precisions
        values, axes = np.linalg.eigh((weighted @ known).astype(np.float64))
        ratios = np.outer(EFFECT_VARIANCES, np.maximum(values, 0))
        gains = EFFECT_VARIANCES[:, None] / (1 + ratios)
        along = axes.T @ (weighted @ means)
        # Twice the log-likelihood, for each variance of the effects and each column.
        fits = gains @ along**2 - np.log1p(ratios).sum(axis=1, keepdims=True)
        fits += np.log(precisions).sum(dtype=np.float64) - precisions @ squares
        better = fits.max(axis=0) > best
        best, owns[better] = np.maximum(best, fits.max(axis=0)), own
        effects[:, better] = (axes @ (gains[fits.argmax(axis=0)].T * along))[:, better]
    likely = traits @ effects
    likely[: len(means)] += owns / (owns + variances[:, None]) * (means - likely[: len(means)])
    return likely


def likely_parts(
    released: np.ndarray, noise: float, counts: np.ndarray, traits: np.ndarray
) -> np.ndarray:
    """Return the likely counts of a part of the rows, such as the latest, which are above 0.

    An item is expected to have its usual share of that part, more or less as the items with its
    traits do. The further its released count is from that, beyond the noise, the more it counts.
    """
    usual = counts * max(counts @ released, noise * np.linalg.norm(counts)) / (counts @ counts)
    variances = (noise / usual) ** 2 + PART_SPREAD**2
    changes = np.minimum(released / usual - 1, 5 * np.sqrt(variances))
    given = changes[:, None].astype(np.float32), variances.astype(np.float32)
    expected = usual * np.maximum(1 + likely_means(*given, traits)[:, 0], 0.2)
    surprise = released - expected
    spread = (PART_SPREAD * expected) ** 2 + np.maximum(surprise**2 - (3 * noise) ** 2, 0)
    likely = expected + surprise * spread / (spread + noise**2)
    return np.maximum(likely, 0.3 * np.minimum(expected, noise))
