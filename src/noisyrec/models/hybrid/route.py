"""Hybrid's one route from the rows to a ranker, with or without noise, and its shares of a budget.

It reads the rows only through sums that it hands to the budget. docs/features.md lists them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.items.features import FeatureColumn
from noisyrec.data.matrix import pairs
from noisyrec.models.hybrid import blend, periods
from noisyrec.models.hybrid.denoising import likely_counts
from noisyrec.models.hybrid.sweeps import Sweeps, within_norm_1
from noisyrec.models.kept_items import count_share
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import FADING_BY_DAYS, FADING_BY_ORDER, HybridRanker

# They bound the time and the memory, of training and of serving.
MAX_ITEMS, MAX_RANK = 50_000, 128
# The sweeps before the blend is fitted lack the rows that it learns from. Those after have all.
SWEEPS_BEFORE, SWEEPS_AFTER, BLEND_STEPS = 3, 2, 3
# The blend asks more users as the noise grows, but fewer on a large catalogue.
FEWEST_USERS, MOST_USERS, MOST_CELLS = 2_000, 6_000, 1e8
# At this many users for each deviation of the noise, half of them withhold the blend's rows.
WITHHOLDING = 3_000
# Counts whose norm is this many deviations of the noise take half of what is left of the budget.
COUNTS_SIGNAL = 100
# With days, the shares of the budget for the latest period and for the recent counts.
FOR_PERIOD, FOR_RECENT = 0.02, 0.3
ORDER_FADING = 0.5
BLEND_SHARE = 100
# f(a ranker, the rows that it has learnt from): the ranker with more signals
Extend = Callable[[HybridRanker, Histories], HybridRanker]


@dataclass(frozen=True)
class Fit:
    """A trained ranker, the counts as they were released, and what the rules chose."""

    ranker: HybridRanker
    released_counts: np.ndarray
    chosen: dict[str, Any]


def fit(
    histories: Histories,
    features: csr_array,
    columns: Sequence[FeatureColumn],
    budget: Budget,
    random: np.random.Generator,
    *,
    max_items: int = MAX_ITEMS,
    max_rank: int = MAX_RANK,
    extend: Extend = lambda ranker, histories: ranker,
) -> Fit:
    """Train Hybrid with all of the budget."""
    n_users, n_items = budget.users(histories.rows), histories.shape[1]
    # A forecast has only the real users to ask, though each counts many times.
    copies = budget.more_users
    wanted = np.clip(2_500 * budget.noise(), FEWEST_USERS, MOST_USERS)
    wanted = min(copies * min(wanted, max(MOST_CELLS / n_items, FEWEST_USERS)), n_users)
    for_blend = float(np.clip(BLEND_SHARE * budget.noise() / wanted, 0.01, 0.15))

    period, (users, _, ages) = None, histories.events()
    if histories.in_days:
        period = periods.Period.released(histories, n_users, wanted, budget, FOR_PERIOD)
        withheld = ages < period.cut
        hidden = withheld & (random.random(histories.shape[0]) < wanted / period.users)[users]
    else:
        power = n_users / budget.noise()
        chances = wanted / n_users, power**2 / (power**2 + WITHHOLDING**2)
        hidden, withheld = hidden_events(histories, *chances, budget.unit, random)
    early = histories.where(~withheld)

    def weights(of: Histories) -> np.ndarray:
        return row_weights(of, period, budget.unit)

    recent = [np.zeros((n_items, 0), np.float32)] * 2
    if period:
        total, sensitivity = periods.span_counts(histories, period, budget), blend.PER_USER
        spans = budget.release(total, sensitivity=sensitivity[budget.unit], share=FOR_RECENT)
        noise = sensitivity[budget.unit] * budget.noise(FOR_RECENT)
        recent = [periods.recent_counts(spans, noise, start) for start in (1, 0)]
    released, early_counts = _counts(early, weights(early), n_users, budget, for_blend)
    counts = early_counts + (likely_counts(spans[0], noise) if period else 0)

    n_sweeps = SWEEPS_BEFORE + SWEEPS_AFTER
    sweeps = Sweeps(
        counts, features, budget, budget.left - for_blend, n_sweeps, max_items, max_rank
    )
    sweeps.sweep(early, weights(early), SWEEPS_BEFORE)
    columns = [one for one in columns if features.nnz and one.stop > one.start]
    ranker = HybridRanker(
        early_counts.astype(np.float32),
        recent[0],
        sweeps.places(early_counts),
        features,
        _start_weights(histories, bool(columns), np.linalg.norm(counts) / budget.noise()),
        np.array([one.start for one in columns], int),
        np.ones(len(columns), np.float32),
        0.0 if histories.ages is None else FADING_BY_DAYS if period else FADING_BY_ORDER,
    )
    ranker = extend(ranker, early)
    lists = blend.Shortlists.of(ranker, histories, hidden, random)
    ranker = blend.fitted(ranker, lists, budget, for_blend, BLEND_STEPS)
    sweeps.sweep(histories, weights(histories), SWEEPS_AFTER)
    places = sweeps.places(counts)
    ranker = replace(
        ranker, counts=counts.astype(np.float32), recent_counts=recent[1], places=places
    )

    chosen: dict[str, Any] = {"kept_items": sweeps.n_kept, "rank": places.shape[1]}
    if period:
        chosen["period_days"] = float(f"{period.cut - period.end:.3g}")
    chosen |= {f"{name}_weight": round(weight, 3) for name, weight in ranker.weights.items()}
    for column, weight in zip(columns, ranker.column_weights.tolist(), strict=True):
        chosen[f"weight_of_{column.name}"] = round(weight, 3)
    return Fit(extend(ranker, histories), released, chosen)


def hidden_events(
    histories: Histories, asking: float, withholding: float, unit: str, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the events that users hide for the blend to find, and those that sweeps must not see.

    A user is asked, and then withholds, with the given chances. They hide their last event if
    there is an order, and otherwise a quarter of their rows, at least one. Each user has their own
    draws. Under the interaction unit, no other row has a say in whether a row is withheld.
    """
    (n_users, n_items), (users, items, ages) = histories.shape, histories.events()
    turns, offsets = random.random((2, n_users))
    draws = (offsets[users] + random.random(n_items)[items]) % 1
    if histories.ages is None:
        lowest = np.ones(n_users)
        np.minimum.at(lowest, users, draws)
        hidden = (draws < 0.25) | ((draws == lowest[users]) & (unit == USER))
    else:
        hidden = ages == 1
    hidden &= (turns < asking)[users]
    by_own_rule = unit == USER or histories.ages is None
    withheld = hidden & (turns < asking * withholding)[users] & by_own_rule
    return hidden, withheld


def row_weights(histories: Histories, period: periods.Period | None, unit: str) -> np.ndarray:
    """Return each row's weight in the counts and the sweeps: at most 1, and less if it is old."""
    if histories.ages is not None and period:
        return period.weights(histories.ages.data)
    # One row renumbers a user's order, so under the interaction unit it is not read.
    if histories.ages is not None and unit == USER:
        return histories.ages.data**-ORDER_FADING
    return np.ones(histories.rows.nnz)


def item_counts(histories: Histories, weights: np.ndarray, budget: Budget) -> np.ndarray:
    """Add up the rows' weights by item. For the user unit, a user's are cut to a norm of 1."""
    users, items = pairs(histories.rows)
    parts = within_norm_1(users, weights) if budget.unit == USER else weights
    return np.bincount(items, budget.rounded(parts), histories.shape[1]).astype(np.float64)


def _counts(
    histories: Histories, weights: np.ndarray, n_users: float, budget: Budget, reserved: float
) -> tuple[np.ndarray, np.ndarray]:
    """Release the counts twice, and return the mean of both releases and the likely counts.

    The weaker the first release's signal, the less sweeps could find, and the more the second gets.
    """
    total, free = item_counts(histories, weights, budget), budget.left - reserved
    first = free * count_share(n_users, budget)
    released = budget.release(total, sensitivity=1, share=first)
    signal = np.linalg.norm(likely_counts(released, budget.noise(first))) / budget.noise()
    second = max(free * min(COUNTS_SIGNAL / (COUNTS_SIGNAL + signal), 0.9) - first, 0.001)
    released = first * released + second * budget.release(total, sensitivity=1, share=second)
    released /= first + second
    return released, likely_counts(released, budget.noise(first + second))


def _start_weights(histories: Histories, has_features: bool, signal: float) -> dict[str, float]:
    """Return the weights that the blend starts from. Co-occurrences gain with the `signal`."""
    trust = float(signal / (signal + 400))
    weights = {"popularity": 0.7 - 0.7 * trust, "mainstream": 0.35, "together": 0.3 + 1.5 * trust}
    if has_features:
        weights |= {"content": 2 - trust, "commonness": -1.3 + 0.4 * trust}
    if histories.in_days:
        weights |= {"popularity": weights["popularity"] - 0.7, "recent": 0.5, "lately": 0.3}
    if histories.repeats:
        weights |= {"again": 2.0, "often": 1.0, "latest": 0.3}
    return weights
