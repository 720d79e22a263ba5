"""Hybrid's releases about time, for ages that are days: the latest period, and recent counts.

No length of time is fixed. A shop's latest period comes out as weeks, and a news site's as hours.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.hybrid.blend import PER_USER
from noisyrec.models.hybrid.denoising import likely_counts
from noisyrec.models.hybrid.sweeps import within_norm_1
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.serving.histories import Histories

# The ends of the bins of ages, from about a minute to about 45 years.
DAY_EDGES = 2 ** np.arange(-10.5, 14.1, 0.25)
# The latest period holds rows of at most this share of the users.
MOST_ACTIVE = 0.3
# The ends of the spans that are counted, and the half-lives, in lengths of the latest period.
SPAN_EDGES, HALF_LIVES = np.array([0, 1, 2, 4, 8, 16]), (0.7, 4.0)
# How much a row counts in the release, by its span.
SPAN_WEIGHTS = np.array([1, 0.8, 0.55, 0.35, 0.2])
ROW_FADING = 0.5


@dataclass(frozen=True)
class Period:
    """The latest period of the data, from the age `end` back to the age `cut`."""

    end: float
    cut: float
    # About so many users have rows in it.
    users: float

    @classmethod
    def released(
        cls, histories: Histories, n_users: float, wanted: float, budget: Budget, share: float
    ) -> "Period":
        """Find the period in which about the `wanted` number of users had their latest row."""
        sensitivity = PER_USER[budget.unit]
        sizes = budget.release(latest_ages(histories), sensitivity=sensitivity, share=share)
        # Noise alone, added up over the empty bins, must not pass for users.
        younger = np.cumsum(np.where(sizes > 2.5 * sensitivity * budget.noise(share), sizes, 0))
        wanted = min(wanted, MOST_ACTIVE * n_users, younger[-1])
        first, last = younger.searchsorted([0.1 * wanted, wanted])
        return cls(DAY_EDGES[first - 1] if first else 0.0, DAY_EDGES[last], max(younger[last], 1))

    def periods_ago(self, ages: np.ndarray) -> np.ndarray:
        """Return the ages in lengths of this period, counted from its end."""
        return np.maximum(ages - self.end, 0) / (self.cut - self.end)

    def weights(self, ages: np.ndarray) -> np.ndarray:
        """Return how much rows of these ages weigh in the counts and the sweeps."""
        return (1 + self.periods_ago(ages)) ** -ROW_FADING


def latest_ages(histories: Histories) -> np.ndarray:
    """Count the users by the age of their latest row. Each adds 1 to one bin."""
    assert histories.ages is not None
    starts = histories.rows.indptr[:-1][lengths(histories.rows) > 0]
    bins = DAY_EDGES[:-1].searchsorted(np.minimum.reduceat(histories.ages.data, starts), "right")
    return np.bincount(bins, minlength=len(DAY_EDGES)).astype(np.float64)


def span_counts(histories: Histories, period: Period, budget: Budget) -> np.ndarray:
    """Count each item's users in each span of time. A user's part has a norm of at most 1."""
    (users, items, ages), (n_users, n_items) = histories.events(), histories.shape
    spans = SPAN_EDGES.searchsorted(period.periods_ago(ages), "right") - 1
    counted, width = spans < len(SPAN_WEIGHTS), len(SPAN_WEIGHTS) * n_items
    cells = users[counted], spans[counted] * n_items + items[counted]
    owners, cells = pairs(csr_array((np.ones(len(cells[0])), cells), (n_users, width)))
    parts = budget.rounded(within_norm_1(owners, SPAN_WEIGHTS[cells // n_items]))
    return np.bincount(cells, parts, width).reshape(-1, n_items)


def recent_counts(released: np.ndarray, noise: float, start: int) -> np.ndarray:
    """Return items x half-lives from the `span_counts`, as they were `start` periods ago."""
    columns, edges = [], np.maximum(SPAN_EDGES - start, 0)
    for half_life in HALF_LIVES:
        shares = -np.diff(0.5 ** (edges / half_life)) / np.diff(SPAN_EDGES) / SPAN_WEIGHTS
        columns.append(likely_counts(shares @ released, noise * float(np.linalg.norm(shares))))
    return np.column_stack(columns).astype(np.float32)
