"""95% intervals by resampling: the jackknife, over blocks of users and over seeds.

A figure is an array whose last axis holds its value, and then its value without each block.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

MAX_BLOCKS = 200


def blocks_of(n_users: int) -> np.ndarray:
    """Assign each user to a block. The blocks are random, since users are in hash order."""
    return np.arange(n_users) % MAX_BLOCKS


class GroupSums:
    """Sums over groups of users. Values are seeds x users, and figures seeds x groups x samples."""

    def __init__(self, members: np.ndarray) -> None:
        """Prepare the sums for `members`, which is groups x users."""
        n_groups, n_users = members.shape
        self._shape = (n_groups, min(n_users, MAX_BLOCKS))
        groups, users = np.nonzero(members)
        cells = groups * self._shape[1] + blocks_of(n_users)[users]
        self._cells = csr_array(
            (np.ones(len(users)), (cells, users)), (np.prod(self._shape), n_users)
        )
        self.filled_blocks = (self._cells.sum(axis=1).reshape(self._shape) > 0).sum(axis=1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return each group's sum, and then its sum without each block of users."""
        by_block = (self._cells @ values.T).T.reshape(len(values), *self._shape)
        whole = by_block.sum(axis=2, keepdims=True)
        return np.concatenate([whole, whole - by_block], axis=2)

    def ratio(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """Divide two sums over the users who have both values. A lower sum of 0 gives NaN."""
        known = ~np.isnan(above + below)
        counted = self.total(1.0 * (known & (below != 0))) > 0
        top, bottom = (self.total(np.where(known, values, 0)) for values in (above, below))
        return np.divide(top, bottom, out=np.full_like(top, np.nan), where=counted)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.ratio(values, np.ones_like(values))


def mean_of_cases(users: np.ndarray, values: np.ndarray, n_users: int) -> np.ndarray:
    """Return the figure of a mean over cases, each of which belongs to one of the `users`."""
    blocks = users % MAX_BLOCKS
    sums = np.array([np.bincount(blocks, one, min(n_users, MAX_BLOCKS)) for one in (values, None)])
    whole = sums.sum(axis=1, keepdims=True)
    top, bottom = np.hstack([whole, whole - sums])
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom > 0)


def known_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis) / known.sum(axis)


def known_range(values: np.ndarray) -> np.ndarray:
    """Return the largest minus the smallest known value, along the first axis."""
    return np.fmax.reduce(values) - np.fmin.reduce(values)


@dataclass(frozen=True)
class Samples:
    """The layout of the last axis once seeds are averaged.

    It holds the value; the value without each block; without each seed; and of each seed alone.
    """

    n_seeds: int

    def over_seeds(self, figure: np.ndarray) -> np.ndarray:
        """Average a figure over its first axis, the seeds, and add the samples of the seeds."""
        own = figure[..., 0]
        without = [known_mean(np.delete(own, seed, axis=0)) for seed in range(self.n_seeds)]
        return np.concatenate([known_mean(figure), np.stack([*without, *own], axis=-1)], axis=-1)

    def per_seed(self, samples: np.ndarray) -> np.ndarray:
        return samples[..., -self.n_seeds :]

    def margin(self, samples: np.ndarray, filled_blocks: np.ndarray) -> np.ndarray:
        """Return half the 95% interval, which joins the t margins of the users and the seeds.

        Giving each its own degrees of freedom (Banerjee 1961) keeps the coverage at 95% or more
        with two or three seeds, where a bootstrap's falls to about 80%.
        """
        return self._margins(samples, filled_blocks)(0.05)

    def p_value(self, samples: np.ndarray, filled_blocks: np.ndarray) -> np.ndarray:
        """Return the smallest level at which the interval excludes 0, down to 1e-15.

        One seed gives none, since it cannot tell a difference from the luck of that seed.
        """
        margin, size = self._margins(samples, filled_blocks), abs(samples[..., 0])
        exponent = np.zeros(size.shape)
        for step in 15 / 2 ** np.arange(1, 21):  # A bisection, which errs towards larger p.
            exponent -= step * (margin(10 ** (exponent - step)) < size)
        known = (self._seeds(samples) > 1) & ~np.isnan(margin(0.05))
        return np.where(known, 10**exponent, np.nan)

    def _seeds(self, samples: np.ndarray) -> np.ndarray:
        return (~np.isnan(self.per_seed(samples))).sum(axis=-1)

    def _margins(self, samples: np.ndarray, blocks: np.ndarray) -> Callable[[Any], np.ndarray]:
        """Return the margin as a function of the chance that the interval misses."""
        users, seeds = _variance(samples[..., 1 : -2 * self.n_seeds]), self._seeds(samples)
        between = _variance(samples[..., -2 * self.n_seeds : -self.n_seeds])
        return lambda level: np.sqrt(
            users * _t(blocks, level) ** 2 + np.where(seeds > 1, between * _t(seeds, level) ** 2, 0)
        )


def _variance(left_out: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # A figure without a value has no variance.
        return (left_out.shape[-1] - 1) * left_out.var(axis=-1)


def _t(count: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    return -stdtrit(np.asarray(count) - 1.0, level / 2)
