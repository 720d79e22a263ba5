"""Many samples without replacement at once: the audit needs a million, and a loop is slow."""

import numpy as np

# Past both, NumPy's `choice` shuffles the population and does not use Floyd's algorithm.
LARGE_POPULATION, LARGE_SAMPLE_ONE_IN = 10_000, 50


def distinct_draws(
    populations: np.ndarray, sizes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw what `random.choice(population, size, replace=False)` would, for many pairs at once.

    The populations are laid end to end, and the result is their chosen places in ascending order.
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
