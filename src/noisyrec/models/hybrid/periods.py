"""Hybrid's releases about time, for ages that are days: the latest period, and recent counts.

No length of time is fixed. A shop's latest period comes out as weeks, and a news site's as minutes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.hybrid.counts import PER_USER
from noisyrec.models.hybrid.denoising import likely_counts, likely_parts
from noisyrec.models.kept_items import within_norm_1
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.serving.histories import Histories

# The shares of the budget for each look at the users' latest ages, and for the spans' counts.
FOR_AGES, FOR_SPANS = 0.02, 0.5
# The first look's bins reach from about a minute to 180 years. A later look has equal ones.
DAY_EDGES, FINE_BINS, MOST_LOOKS = np.append(0, 2 ** np.arange(-10.5, 16.1, 0.25)), 16, 4
# The latest period should hold rows of at most this share of the users.
MOST_ACTIVE = 0.3
# The ends of the spans that are counted, and the half-lives, in lengths of the latest period.
SPAN_EDGES, HALF_LIVES = np.array([0, 1, 2, 4, 8, 16]), (0.7, 4.0)
# How much a row counts in the release, by its span.
SPAN_WEIGHTS = np.array([1, 0.75, 0.45, 0.25, 0.15])
# A row weighs 1 plus its age in periods to the power of minus this.
ROW_FADING = 0.35


@dataclass(frozen=True)
class Period:
    """The latest period of the data, from the age `end` back to the age `cut`."""

    end: float
    cut: float
    # About so many users have rows in it.
    users: float

    @classmethod
    def released(cls, histories: Histories, wanted: float, budget: Budget) -> Self:
        """Find the period in which about the `wanted` number of users had their latest row.

        Where the data ends long before "now", the first bins are too wide, and it looks closer.
        """
        sensitivity, edges = PER_USER[budget.unit], DAY_EDGES
        wanted = min(wanted, MOST_ACTIVE * budget.users(histories.rows))
        for _ in range(MOST_LOOKS):
            total = latest_ages(histories, edges)
            sizes = budget.release(total, sensitivity=sensitivity, share=FOR_AGES)
            # Noise alone, added up over the empty bins, must not pass for users.
            clear = sizes > 3 * sensitivity * budget.noise(FOR_AGES)
            younger = np.cumsum(np.where(clear, sizes, 0))
            first, last = younger.searchsorted(min(wanted, younger[-1]) * np.array([0.1, 1]))
            if not clear.any():
                first, last = 0, len(sizes) - 1
            period = cls(edges[first], edges[last + 1], max(younger[last], 1))
            if period.users < 2 * wanted:
                break
            edges = np.linspace(period.end, period.cut, FINE_BINS + 1)
        return period

    def periods_ago(self, ages: np.ndarray) -> np.ndarray:
        """Return the ages in lengths of this period, counted from its end."""
        return np.maximum(ages - self.end, 0) / (self.cut - self.end)

    def weights(self, ages: np.ndarray) -> np.ndarray:
        """Return how much rows of these ages weigh in the counts and the sweeps."""
        return (1 + self.periods_ago(ages)) ** -ROW_FADING


@dataclass(frozen=True)
class Spans:
    """The released `span_counts`, and the deviation of their noise."""

    counts: np.ndarray
    noise: float

    @classmethod
    def released(cls, histories: Histories, period: Period, budget: Budget) -> Self:
        total, sensitivity = span_counts(histories, period, budget), PER_USER[budget.unit]
        counts = budget.release(total, sensitivity=sensitivity, share=FOR_SPANS)
        return cls(counts, sensitivity * budget.noise(FOR_SPANS))

    def latest(self) -> np.ndarray:
        """Return the likely counts of the latest period."""
        return likely_counts(self.counts[0], self.noise)

    def recent(self, periods_ago: int, counts: np.ndarray, traits: np.ndarray) -> np.ndarray:
        """Return items x half-lives: the likely recent counts, as they were so many periods ago."""
        columns, edges = [], np.maximum(SPAN_EDGES - periods_ago, 0)
        for half_life in HALF_LIVES:
            shares = -np.diff(0.5 ** (edges / half_life)) / np.diff(SPAN_EDGES) / SPAN_WEIGHTS
            noise = self.noise * float(np.linalg.norm(shares))
            columns.append(likely_parts(shares @ self.counts, noise, counts, traits))
        return np.column_stack(columns).astype(np.float32)


def latest_ages(histories: Histories, edges: np.ndarray) -> np.ndarray:
    """Count the users by the age of their latest row. Each adds 1 to at most one bin."""
    assert histories.ages is not None
    starts = histories.rows.indptr[:-1][lengths(histories.rows) > 0]
    ages = np.minimum.reduceat(histories.ages.data, starts)
    bins = edges[1:].searchsorted(ages, "right")
    return np.bincount(bins, minlength=len(edges))[:-1].astype(np.float64)


def span_counts(histories: Histories, period: Period, budget: Budget) -> np.ndarray:
    """Count each item's users in each span of time. A user's part has a norm of at most 1."""
    (users, items, ages), (n_users, n_items) = histories.events(), histories.shape
    spans = SPAN_EDGES.searchsorted(period.periods_ago(ages), "right") - 1
    counted, width = spans < len(SPAN_WEIGHTS), len(SPAN_WEIGHTS) * n_items
    cells = users[counted], spans[counted] * n_items + items[counted]
    owners, columns = pairs(csr_array((np.ones(len(cells[0])), cells), (n_users, width)))
    parts = budget.rounded(within_norm_1(owners, SPAN_WEIGHTS[columns // n_items]))
    return np.bincount(columns, parts, width).reshape(-1, n_items)
