"""Hybrid's one route from the rows to a ranker, with or without noise, and its shares of a budget.

It reads the rows only through sums that it hands to the budget. docs/features.md lists them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.items.features import FeatureColumn
from noisyrec.models.hybrid import blend
from noisyrec.models.hybrid.counts import release_counts
from noisyrec.models.hybrid.periods import Period, Spans
from noisyrec.models.hybrid.sweeps import Sweeps
from noisyrec.models.hybrid.traits import main_traits
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.serving.histories import Histories
from noisyrec.serving.hybrid import HybridRanker

# They bound the time and the memory, of training and of serving.
MAX_ITEMS, MAX_RANK = 50_000, 128
# The sweeps before the blend is fitted lack the rows that it learns from. Those after have all.
SWEEPS_BEFORE, SWEEPS_AFTER, BLEND_STEPS = 3, 3, 3
# The blend asks more users as the noise grows, but fewer on a large catalogue.
FEWEST_USERS, MOST_USERS, MOST_CELLS = 2_000, 6_000, 1e8
# At this many users for each deviation of the noise, half of them withhold the blend's rows.
WITHHOLDING = 10_000
# Without time, a user hides this share of their rows, but no more than about so many.
HIDDEN_SHARE, MOST_HIDDEN = 0.25, 6
# A row weighs its place from the history's end to the power of minus this: in the sums with an
# order, and in a scored history with an order and with days.
ORDER_FADING, FADING_BY_ORDER, FADING_BY_DAYS = 0.7, 0.9, 0.4
# These shares of the fitted weight of `together` are added to the weights: see `_final_weights`.
AFTER_SWEEPS = {"together": 0.15, "popularity": -0.07, "rarity": 0.48}
# An item is rare below so many deviations of the noise.
RARE = 20
# The signals that follow a user's taste, and not their repeats.
OF_TASTE = {"together", *blend.WITH_CONTENT}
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
    """Train Hybrid with all of the budget.

    An early model is made without the rows that users withhold, and the blend learns from it.
    Then the last sweeps see all rows, and the final model takes over the blend's weights.
    """
    n_users, n_items = budget.users(histories.rows), histories.shape[1]
    most = min(MOST_USERS, 2_500 * budget.noise(), MOST_CELLS / n_items)
    # A forecast has only the real users to ask, though each counts many times.
    asked = min(budget.more_users * max(most, FEWEST_USERS), n_users)
    for_blend = float(np.clip(100 * budget.noise() / asked, 0.01, 0.08))

    period = spans = None
    if histories.in_days:
        period = Period.released(histories, asked, budget)
        spans, (users, _, ages) = Spans.released(histories, period, budget), histories.events()
        withheld = ages < period.cut
        hidden = withheld & (random.random(histories.shape[0]) < asked / period.users)[users]
    else:
        withholding = 1 / (1 + (WITHHOLDING * budget.noise() / n_users) ** 2)
        hidden, withheld = hidden_events(histories, asked / n_users, withholding, budget, random)
    early = histories.where(~withheld)
    weights = row_weights(early, period, budget)
    released, early_counts = release_counts(early, weights, budget, budget.left - for_blend)
    counts = early_counts + spans.latest() if spans else early_counts
    traits, share = main_traits(features, counts), budget.left - for_blend
    sweeps = Sweeps(
        counts, traits, budget, share, SWEEPS_BEFORE + SWEEPS_AFTER, n_users, max_items, max_rank
    )
    sweeps.sweep(early, weights, SWEEPS_BEFORE)

    def per_item(counts: np.ndarray, periods_ago: int) -> dict[str, Any]:
        recent = spans.recent(periods_ago, counts, traits) if spans else traits[:, :0].copy()
        places = sweeps.places(counts)
        return {"counts": counts.astype(np.float32), "recent_counts": recent, "places": places}

    columns = [one for one in columns if features.nnz and one.stop > one.start]
    ranker = HybridRanker(
        **per_item(early_counts, 1),
        features=features,
        weights=_start_weights(histories, bool(columns), np.linalg.norm(counts) / budget.noise()),
        column_starts=np.array([one.start for one in columns], int),
        column_weights=np.full(len(columns), 0.5, np.float32),
        fading=0.0 if histories.ages is None else FADING_BY_DAYS if period else FADING_BY_ORDER,
    )
    ranker = extend(ranker, early)
    # Items that first came in the latest period would teach the blend to prefer unknown items.
    too_new = np.flatnonzero(early_counts < 0.15 * counts)
    lists = blend.Shortlists.of(ranker, histories, hidden, too_new, random)
    ranker = blend.fitted(ranker, lists, budget, for_blend, BLEND_STEPS)
    sweeps.sweep(histories, row_weights(histories, period, budget), SWEEPS_AFTER)
    final, rare_count = _final_weights(ranker.weights), RARE * budget.noise()
    ranker = replace(ranker, weights=final, rare_count=rare_count, **per_item(counts, 0))
    ranker = extend(ranker, histories)

    chosen: dict[str, Any] = {"kept_items": sweeps.n_kept, "rank": ranker.places.shape[1]}
    if period:
        chosen["period_days"] = float(f"{period.cut - period.end:.3g}")
    chosen |= {f"{name}_weight": round(weight, 3) for name, weight in ranker.weights.items()}
    for column, weight in zip(columns, ranker.column_weights.tolist(), strict=True):
        chosen[f"weight_of_{column.name}"] = round(weight, 3)
    return Fit(ranker, released, chosen)


def hidden_events(
    histories: Histories,
    asking: float,
    withholding: float,
    budget: Budget,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the events that users hide for the blend to find, and those that they withhold too.

    A user is asked, and then withholds, with the given chances. They hide their last event if
    there is an order, and otherwise random rows. Each user has their own draws. Under the
    interaction unit, no other row may have a say in whether a row is withheld.
    """
    (n_users, n_items), (users, items, ages) = histories.shape, histories.events()
    turns, offsets = random.random((2, n_users))
    draws = (offsets[users] + random.random(n_items)[items]) % 1
    if histories.ages is not None:
        hidden, withholding = ages == 1, withholding if budget.unit == USER else 0
    elif budget.unit == USER:
        lowest = np.ones(n_users)
        np.minimum.at(lowest, users, draws)
        shares = np.minimum(HIDDEN_SHARE, MOST_HIDDEN / np.bincount(users)[users])
        hidden = (draws < shares) | (draws == lowest[users])
    else:
        hidden = draws < HIDDEN_SHARE
    return hidden & (turns < asking)[users], hidden & (turns < asking * withholding)[users]


def row_weights(histories: Histories, period: Period | None, budget: Budget) -> np.ndarray:
    """Return each row's weight in the counts and the sweeps: at most 1, and less if it is old."""
    if histories.ages is not None and period:
        return period.weights(histories.ages.data)
    # One row renumbers a user's order, so under the interaction unit the order is not read.
    if histories.ages is not None and budget.unit == USER:
        return histories.ages.data**-ORDER_FADING
    return np.ones(histories.rows.nnz)


def _start_weights(histories: Histories, has_features: bool, signal: float) -> dict[str, float]:
    """Return the weights that the blend starts from. Co-occurrences gain with the `signal`."""
    trust = float(signal / (signal + 150))
    weights = {"popularity": 0.7 - 0.7 * trust, "mainstream": 0.3, "together": 0.6 + 1.5 * trust}
    if has_features:
        weights |= {"content": 3.2 - trust, "commonness": -1.9 + 0.4 * trust}
        weights |= {"niche": 0.35, "overlap": -0.5}
    if histories.in_days:
        weights |= {"popularity": weights["popularity"] - 0.7, "recent": 0.8, "lately": 0.0}
    if histories.repeats:
        # The user's own items then explain much of what the signals of taste would.
        weights |= {name: weights[name] / 2 for name in weights.keys() & OF_TASTE}
        weights |= {"again": 2.0, "often": 1.0, "latest": 0.3}
    return weights


def _final_weights(fitted: dict[str, float]) -> dict[str, float]:
    """Return the weights for the places of the last sweep, with one for `rarity`.

    The blend saw the places before the last sweeps made them better, so `together` gains. But it
    knows only the items that stand out from the noise, and the more it weighs, the more these crowd
    the rare items out of niche users' lists. `rarity` makes up for that. It is not fitted, since
    the blend aims at all users' recall, which hardly changes with it.
    """
    together = max(fitted["together"], 0)
    moved = {name: fitted.get(name, 0) + share * together for name, share in AFTER_SWEEPS.items()}
    return fitted | moved
