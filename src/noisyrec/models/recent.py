"""The baselines of a study by time: `History` and `Trending`. docs/time.md explains both."""

import math
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import pairs
from noisyrec.models.contract import RankerModel
from noisyrec.models.kept_items import within_norm_1
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.recent import HistoryRanker, TrendingRanker, TrendingScorer

# The upper ends of the bins of ages, from about a minute to about 45 years.
DAY_EDGES = 2 ** np.arange(-10.5, 14, 0.125)
# The shares of the rows that are younger than the data's end, and than the trial's cut.
END_SHARE, TRIAL_SHARE = 0.001, 0.05
# The half-lives to choose from, in lengths of the trial period.
HALF_LIVES = (1 / 16, 1 / 4, 1, 4, 16)
# The trial favours long half-lives: its counts have more noise, and they all stop at its cut.
SHORTER = 4
TRIAL_LIST = 20
# Shares of the budget: for the ages, for all the trial's counts, and for its hits.
FOR_AGES, FOR_TRIAL, FOR_HITS = 0.03, 0.3, 0.05


class History(RankerModel):
    """List the user's own items, by how often and how lately they had them."""

    deterministic = True
    reads_other_users = False

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, histories: Histories
    ) -> None:
        self.ranker, self.rows = HistoryRanker(), histories


class Trending(RankerModel):
    """List for everyone the items with the most recent users.

    A row's weight halves with each half-life of its age. A trial sets the half-life: each
    candidate makes a list from the older rows, and the one that finds most of the latest wins.
    """

    deterministic = True
    personalised = False
    private: ClassVar[str | None] = "noisyrec.models.recent:PrivateTrending"

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, histories: Histories
    ) -> None:
        self._fit(_Sums(histories, None))
        self.rows = csr_array(rows.shape, dtype=np.float32)

    def for_profiles(self, profiles: csr_array | Histories) -> TrendingScorer:
        return TrendingScorer.of(self.ranker, profiles)

    def _fit(self, sums: "_Sums") -> None:
        end, cut = sums.latest_period() if sums.histories.in_days else (1.0, 2.0)
        half_lives = (cut - end) * np.array(HALF_LIVES)
        share = FOR_TRIAL / len(half_lives)
        trials = (sums.counts(cut, half_life, share, older_only=True) for half_life in half_lives)
        lists = [np.argsort(-counts, kind="stable")[:TRIAL_LIST] for counts in trials]
        # Among equals, the longest half-life has the most rows behind it.
        half_life = half_lives[::-1][sums.hits(lists, cut)[::-1].argmax()] / SHORTER
        rest = 1 - FOR_AGES * sums.histories.in_days - FOR_TRIAL - FOR_HITS
        self.item_counts = sums.counts(end, half_life, rest)
        self.ranker = TrendingRanker(self.item_counts.astype(np.float32))
        unit = "days" if sums.histories.in_days else "rows"
        self.chosen = {f"half_life_{unit}": float(f"{half_life:.3g}")}


class PrivateTrending(Trending):
    """`Trending` under central or distributed DP: the same sums, each with noise."""

    deterministic = False
    units = (USER, INTERACTION)
    rounds_parts = True
    # However many of a user's rows change, their part of a sum stays within its bound.
    group_exponent = 0.5

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, histories: Histories, budget: Budget
    ) -> None:
        self._fit(_Sums(histories, budget))


class _Sums:
    """The sums over users that `Trending` is fitted from. With a budget, each is released.

    A row's age is that of its latest event.
    """

    def __init__(self, histories: Histories, budget: Budget | None) -> None:
        assert histories.ages is not None
        self.histories, self._budget = histories, budget
        self._ages, (self._users, self._items) = histories.ages.data, pairs(histories.rows)

    def latest_period(self) -> tuple[float, float]:
        """Return the ages at which the data ends, and at which its latest 5% of rows begin."""
        bins = np.minimum(DAY_EDGES.searchsorted(self._ages), len(DAY_EDGES) - 1)
        younger = np.cumsum(self._total(np.ones(len(bins)), bins, len(DAY_EDGES), FOR_AGES))
        # Noise alone adds up to a random walk, which should not pass for rows.
        noise = 0.0 if self._budget is None else self._budget.noise(FOR_AGES) * self._sensitivity
        floor = 3 * noise * np.sqrt(np.arange(1, len(younger) + 1))
        end = int(np.argmax(younger > END_SHARE * younger[-1] + floor))
        cut = end + int(np.argmax(younger[end:] >= younger[end] + TRIAL_SHARE * younger[-1]))
        return DAY_EDGES[end], DAY_EDGES[max(cut, end)] * 2**0.125

    def counts(
        self, now: float, half_life: float, share: float, older_only: bool = False
    ) -> np.ndarray:
        """Return each item's rows, with weights that fall from 1 beyond the age `now`."""
        weights = 0.5 ** (np.maximum(self._ages - now, 0) / half_life)
        weights[(self._ages < now) & older_only] = 0
        return self._total(weights, self._items, self.histories.shape[1], share)

    def hits(self, lists: list[np.ndarray], cut: float) -> np.ndarray:
        """Return, for each list, how many of the rows below the age `cut` it holds."""
        held = np.array([(self._ages < cut) & np.isin(self._items, one) for one in lists])
        which, rows = np.nonzero(held)
        return self._total(np.ones(len(rows)), which, len(lists), FOR_HITS, rows)

    @property
    def _sensitivity(self) -> float:
        # Two vectors of norm at most 1 and without negative entries are at most this far apart.
        return math.sqrt(2) if self._budget and self._budget.unit == INTERACTION else 1.0

    def _total(
        self,
        weights: np.ndarray,
        cells: np.ndarray,
        size: int,
        share: float,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Add up the rows' weights by cell, with each user's part cut to a norm of at most 1."""
        parts = csr_array((weights, (self._users[rows], cells)), (self.histories.shape[0], size))
        bounded = within_norm_1(pairs(parts)[0], parts.data)
        if self._budget is None:
            return np.bincount(parts.indices, bounded, size)
        total = np.bincount(parts.indices, self._budget.rounded(bounded), size)
        return self._budget.release(total, sensitivity=self._sensitivity, share=share)
