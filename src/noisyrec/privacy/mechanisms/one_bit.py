"""The one-bit mechanism (Ding et al. 2017), as Müllner et al. 2024 apply it to implicit data."""

import math

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, with_values
from noisyrec.privacy.mechanisms.mechanism import Traits

# Past both, NumPy's `choice` shuffles the population and does not use Floyd's algorithm.
LARGE_POPULATION, LARGE_SAMPLE_ONE_IN = 10_000, 50


def analytic_epsilon(epsilon: float, profile_size: int, catalogue_size: int) -> float:
    """Return what one item's presence in the output reveals: about `eps + ln((I - n) / n)`.

    The output's size reveals more, so this is a lower bound on the loss.
    """
    others = profile_size - 1
    drawn = min(others / (catalogue_size - others), 1)
    # Kept with probability p, against added with probability drawn (1 - p).
    return epsilon - math.log(drawn) if drawn else math.inf


@Traits(analytic=analytic_epsilon, fakes_count_in_validation=True)
def one_bit(rows: csr_array, epsilon: float, random: np.random.Generator) -> csr_array:
    """Keep each positive with probability `p = e^eps / (e^eps + 1)`, and add fake ones.

    A user with `n` positives draws `min(n, available)` distinct items that they lack, from the
    items that anyone has, and each is added with probability `1 - p`. A user may end with no
    rows. Only one absent item is drawn per positive, so epsilon is nominal, not a guarantee.
    """
    keep_chance = 1 / (1 + math.exp(-epsilon))
    kept = with_values(rows, random.random(rows.nnz) < keep_chance)

    in_use = np.zeros(rows.shape[1], bool)
    in_use[rows.indices] = True
    catalogue, sizes = np.flatnonzero(in_use), lengths(rows)
    available = len(catalogue) - sizes
    # Thinning a uniform sample leaves a uniform sample of binomial size.
    n_added = random.binomial(np.minimum(sizes, available), 1 - keep_chance)
    lacking = distinct_draws(available, n_added, random)

    # With all users' catalogues laid end to end, the r-th cell that is lacking lies r places in,
    # plus one for each row before it.
    lacking_before = np.repeat(np.arange(len(sizes)) * len(catalogue), sizes)
    lacking_before += (np.cumsum(in_use) - 1)[rows.indices]
    lacking_before -= np.arange(rows.nnz)
    items = catalogue[(lacking + lacking_before.searchsorted(lacking, "right")) % len(catalogue)]
    starts = np.append(0, np.cumsum(n_added))
    output = kept + csr_array((np.ones(len(items), bool), items, starts), shape=rows.shape)
    return with_values(output, np.ones(output.nnz, np.float32))


def distinct_draws(
    populations: np.ndarray, sizes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw what `random.choice(population, size, replace=False)` would, for many pairs at once.

    The audit needs a million samples, and a loop is slow. The populations are laid end to end, and
    the result is their chosen places in ascending order.
    """
    starts = np.repeat(np.cumsum(populations, dtype=np.int64) - populations, sizes)
    populations, sizes = populations[sizes > 0], sizes[sizes > 0]
    if ((populations > LARGE_POPULATION) & (sizes > populations // LARGE_SAMPLE_ONE_IN)).any():
        each = zip(populations, sizes, strict=True)
        drawn = np.concatenate([random.choice(*one, replace=False) for one in each])
        return np.sort(starts + drawn)
    return np.sort(_floyd(populations, sizes, starts, random))


def _floyd(
    populations: np.ndarray, sizes: np.ndarray, starts: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Run Floyd's algorithm: draw a place up to a rising top, and take the top if it is taken."""
    firsts, everyone = np.cumsum(sizes) - sizes, np.arange(sizes.sum())
    tops = everyone + np.repeat(populations - sizes - firsts, sizes)
    # `choice` then shuffles each sample, with draws up to size - 1, ..., 1 and 0.
    bounds = np.repeat(2 * (firsts + sizes) - 1, 2 * sizes) - np.arange(2 * len(tops))
    own = everyone + np.repeat(firsts, sizes)
    bounds[own] = tops
    drawn = random.integers(0, bounds, endpoint=True)[own]

    order = np.argsort(starts + drawn, kind="stable")
    taken = np.zeros(len(tops), bool)
    taken[order[1:]] = np.diff((starts + drawn)[order]) == 0
    # A place can also be taken as the top of an earlier step.
    steps = np.flatnonzero(drawn >= np.repeat(populations - sizes, sizes))
    earlier = steps - (tops - drawn)[steps]
    while (more := taken[earlier] & ~taken[steps]).any():
        taken[steps[more]] = True
    return starts + np.where(taken, tops, drawn)
