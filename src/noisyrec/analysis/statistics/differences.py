"""Differences between settings or groups, with the jackknife's interval of the difference itself.

Two intervals that overlap say little: settings share their users, so their errors largely cancel.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from noisyrec.analysis.results.group import Group
from noisyrec.analysis.statistics.jackknife import GroupSums, Samples, known_range


class Interval(NamedTuple):
    """A figure, and the ends of its 95% interval. What is not known is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def negated(self) -> "Interval":
        return Interval(0 - self.value, 0 - self.high, 0 - self.low)

    def minus(self, other: "Interval") -> "Interval":
        """Subtract a figure of other users (Newcombe 1998). With shared users it is too wide."""
        value = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return Interval(value, value - below, value + above)

    def as_widest_of(self, n_groups: int, n_kinds: int = 1) -> "Interval":
        """Widen the interval of a gap that was picked as the widest of many (Bonferroni)."""
        factor = float(ndtri(1 - 0.025 / math.comb(n_groups, 2) / n_kinds) / ndtri(0.975))
        return Interval(self.value, *(self.value + factor * (end - self.value) for end in self[1:]))


@dataclass(frozen=True)
class Resampled:
    """A figure with its jackknife samples, through which any function of it gets an interval."""

    samples: np.ndarray
    layout: Samples
    filled_blocks: int
    # What the interval is cut to.
    least: float = -math.inf

    @property
    def interval(self) -> Interval:
        value = float(self.samples[0])
        margin = float(self.layout.margin(self.samples, np.asarray(self.filled_blocks)))
        return Interval(value, float(np.maximum(value - margin, self.least)), value + margin)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray], least: float) -> "Resampled":
        return replace(self, samples=function(self.samples), least=least)

    def __sub__(self, other: "Resampled") -> "Resampled":
        return combined([self, other], np.subtract.reduce)


def combined(
    figures: Sequence[Resampled], function: Callable[[np.ndarray], np.ndarray]
) -> Resampled:
    """Make one figure of several, with a `function` that reduces an axis of one entry each."""
    samples = function(np.stack([figure.samples for figure in figures]))
    return Resampled(samples, figures[0].layout, max(2, min(one.filled_blocks for one in figures)))


class Population:
    """The test users of one split, in their groups. Values are seeds x users."""

    def __init__(self, members: Mapping[Group, np.ndarray]) -> None:
        self.sizes = {group: int(among.sum()) for group, among in members.items()}
        self._sums = GroupSums(np.array(list(members.values())))

    def ratio(self, above: np.ndarray, below: np.ndarray) -> dict[Group, Resampled]:
        layout = Samples(len(above))
        figures = layout.over_seeds(self._sums.ratio(above, below))
        found = zip(self.sizes, figures, self._sums.filled_blocks, strict=True)
        return {group: Resampled(samples, layout, blocks) for group, samples, blocks in found}

    def mean(self, values: np.ndarray) -> dict[Group, Resampled]:
        return self.ratio(values, np.ones_like(values))


@dataclass(frozen=True)
class Extremes:
    """The lowest and the highest of two or more groups' figures."""

    lowest: Group
    highest: Group
    gap: Interval
    # A gap is never negative, so noise alone can lift its interval above 0. This allows for that.
    beyond_chance: bool

    @classmethod
    def of(cls, figures: Mapping[Group, Resampled], n_kinds: int = 1) -> "Extremes":
        lowest, *_, highest = sorted(figures, key=lambda group: figures[group].samples[0])
        gap = replace(combined(list(figures.values()), known_range), least=0).interval
        pair = (figures[highest] - figures[lowest]).interval.as_widest_of(len(figures), n_kinds)
        return cls(lowest, highest, gap, gap.excludes_zero and pair.excludes_zero)
