"""Differences between settings or groups, with the jackknife's interval of the difference itself.

Two intervals that overlap say little: settings share their users, so their errors largely cancel.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import ndtri

from noisyrec.analysis.results.keys import (
    CELL,
    GROUP,
    HIGH,
    LOW,
    Cell,
    Group,
    Place,
    at,
    cells_of,
    groups_of,
)
from noisyrec.analysis.statistics.jackknife import GroupSums, Samples, known_range
from noisyrec.analysis.statistics.summary import members_of
from noisyrec.data.groups import NA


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


Figures = dict[Group, Resampled]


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

    def ratio(self, above: np.ndarray, below: np.ndarray) -> Figures:
        layout = Samples(len(above))
        figures = layout.over_seeds(self._sums.ratio(above, below))
        found = zip(self.sizes, figures, self._sums.filled_blocks, strict=True)
        return {group: Resampled(samples, layout, blocks) for group, samples, blocks in found}

    def mean(self, values: np.ndarray) -> Figures:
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


class Comparisons:
    """Reads users' metrics on one split, so that any two of its settings can be subtracted."""

    def __init__(self, per_user: pq.ParquetFile, summary: pd.DataFrame, place: Place) -> None:
        """Prepare the groups of one split, from a study's tables `per_user` and `summary`."""
        self._file, self._runs = per_user, _row_groups(per_user)
        groups = at(summary, place).drop_duplicates(GROUP)
        self._small = set(groups_of(groups[groups["small"]]))
        # An attribute with the name of another column is stored behind a prefix.
        others = {*per_user.schema.names} - {*summary["attribute"].unique()}
        columns = {
            f"user_{name}" if f"user_{name}" in others else name: name
            for name in groups["attribute"].dropna().unique()
        }
        users = self._read(cells_of(groups)[0], "seed", "popularity_group", *columns).to_pandas()
        users = users[users["seed"] == users["seed"].iloc[0]]
        values = users[list(columns)].rename(columns=columns).astype("category")
        self._population, self._n_users = Population(members_of(users, values)), len(users)
        self.sizes = self._population.sizes
        # The decision and several questions ask for the same few.
        self.recall_change_pct = cache(self._recall_change_pct)

    def _read(self, setting: Cell, *columns: str) -> pa.Table:
        return self._file.read_row_groups(self._runs[setting], columns, use_threads=False)

    def _column(self, setting: Cell, name: str) -> np.ndarray:
        """Return a metric as seeds x users. All runs of a split list the same users in order."""
        return np.asarray(self._read(setting, name)[name], float).reshape(-1, self._n_users)

    def mean(self, setting: Cell, metric: str) -> Figures:
        return self._population.mean(self._column(setting, metric))

    def _recall_change_pct(self, setting: Cell, base: Cell, name: str = "recall") -> Figures:
        """Return each group's change of mean recall from `base` to `setting`, in percent."""
        ratios = self._population.ratio(*(self._column(one, name) for one in (setting, base)))
        return {
            group: one.mapped(lambda ratio: 100 * (ratio - 1), -100)
            for group, one in ratios.items()
        }

    def mean_gap(self, setting: Cell) -> Resampled:
        """Return the distance between the PopLift of niche users and that of mainstream ones."""
        columns = (self._column(setting, name) for name in ("arp", "profile_popularity"))
        ratios = self._population.ratio(*columns)
        return (ratios[Group(LOW)] - ratios[Group(HIGH)]).mapped(np.abs, 0)

    def by_kind(self, figures: Mapping[Group, Resampled]) -> Iterator[tuple[str, Figures]]:
        """Yield the figures by taste and by each attribute, where two sizeable groups have one."""
        kinds: dict[str | None, Figures] = {}
        for group, figure in figures.items():
            known = group.group in (LOW, HIGH) or group.member not in (None, NA)
            if known and group not in self._small and not np.isnan(figure.samples[0]):
                kinds.setdefault(group.attribute, {})[group] = figure
        return ((kind or "taste", found) for kind, found in kinds.items() if len(found) > 1)


def _row_groups(per_user: pq.ParquetFile) -> dict[Cell, list[int]]:
    """Return the parts of the file that hold each setting. It was written a run at a time."""
    found: dict[Cell, list[int]] = {}
    keys = [*map(per_user.schema.names.index, CELL)]
    for number in range(per_user.num_row_groups):
        ranges = [per_user.metadata.row_group(number).column(key).statistics for key in keys]
        assert all(one.min == one.max for one in ranges), "a row group holds several settings"
        found.setdefault(Cell(*(one.min for one in ranges)), []).append(number)
    return found
