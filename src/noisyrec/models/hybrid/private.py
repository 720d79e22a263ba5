"""Hybrid under central DP: how it divides its budget. docs/features.md lists the releases."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.models.content import USUAL_FEATURES
from noisyrec.models.contract import Model
from noisyrec.models.hybrid import blend, lifts, tastes
from noisyrec.models.hybrid.denoising import likely_counts
from noisyrec.models.kept_items import MAX_ITEMS, count_share, release_counts
from noisyrec.models.linear.private_ease import MARGIN
from noisyrec.privacy.budgets.budget import INTERACTION, USER, Budget
from noisyrec.serving.hybrid import Profiles, Ranker
from noisyrec.values import Size

# The sensitivity of a sum in which each user's part has a norm of at most 1, whatever their rows.
PER_USER = {USER: 1.0, INTERACTION: 2.0}
# Features that agree less do no better than chance.
LEAST_AGREEMENT = 0.06
# A Gram matrix whose items hold this share of the counts needs no sweep to reach further.
ENOUGH_COVER = 0.3
# One that covers less takes in rarer items. With too few, popularity does better.
WIDE_MARGIN, FEWEST_GRAM_ITEMS = 0.8, 30
# With fewer patterns to start from, a sweep adds less than a second release of the Gram matrix.
FEWEST_PATTERNS = 4
BLEND_STEPS = 2


class PrivateHybrid(Model):
    """`max_items` bounds the items whose co-occurrences are released. It ranks all items."""

    units = (USER, INTERACTION)
    scores_new_users = rounds_parts = True
    # A user's k rows move each release by at most sqrt(k) times its sensitivity.
    group_exponent = 0.5
    item_counts: np.ndarray
    ranker: Ranker

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        features: csr_array,
        budget: Budget,
        max_items: Size | None = None,
    ) -> None:
        limit = max_items or MAX_ITEMS
        self.item_counts, self._counted = np.zeros(rows.shape[1]), 0.0
        counts = self._count(rows, budget, count_share(budget.users(rows), budget))
        agreement = _release_agreement(rows, features, counts, budget)
        frequent = lifts.gram_items(counts, budget, MARGIN, limit)
        cover = counts[frequent].sum() / counts.sum()
        asked = blend.users_asked(budget.users(rows), rows.shape[1])
        for_blend = float(np.clip(100 * budget.noise() / asked, 0.01, 0.15))

        # The more a Gram matrix would cover, the better the features must be to replace it.
        if agreement > 0.1 + 0.3 * cover:
            counts, found = self._by_features(rows, features, counts, budget, for_blend, limit)
            weights = blend.start_by_features(cover)
        else:
            for_blend = for_blend / 4 if agreement > LEAST_AGREEMENT else 0
            if cover > ENOUGH_COVER and len(frequent) > 1:
                gram = lifts.Gram(rows, counts, frequent)
                found = gram.release(budget, budget.left - for_blend)
            else:
                counts, found = self._by_long_tail(rows, counts, budget, for_blend, limit)
            weights = blend.BY_ROWS if found.values.any() else blend.BY_COUNTS

        inputs, outputs = found.factors(counts)
        self.ranker = blend.ranker_of(counts, features, inputs, outputs, weights)
        if for_blend:
            self.ranker = _with_released_weights(self.ranker, rows, random, budget)
        elif not inputs.size:
            self.personalised = False
            self.notices = [
                "no pattern among the items stands out from the noise, so every user gets the list "
                "of noisy popularity. Public `features`, a larger epsilon or more users would help."
            ]
        self.chosen = {
            "kept_items": found.n_kept,
            "rank": inputs.shape[1],
            "feature_agreement": round(agreement, 3),
        } | blend.named(self.ranker.weights)

    def _count(self, rows: csr_array, budget: Budget, share: float) -> np.ndarray:
        """Release the counts, and return the likely ones given all their releases so far."""
        total = self._counted * self.item_counts + share * release_counts(rows, budget, share)
        self._counted += share
        self.item_counts = total / self._counted
        return likely_counts(self.item_counts, budget.noise(self._counted))

    def _by_features(
        self,
        rows: csr_array,
        features: csr_array,
        counts: np.ndarray,
        budget: Budget,
        reserved: float,
        max_items: int,
    ) -> tuple[np.ndarray, lifts.Lifts]:
        # Features let every item be recommended, so the rare ones' counts matter too.
        more = min(0.8 * budget.noise() / counts.mean(), 0.7) - self._counted
        if more > 0.01:
            counts = self._count(rows, budget, more)
        traits, share = tastes.main_traits(features, counts), budget.left - reserved
        places = tastes.evened(traits[:, : lifts.sweep_rank(counts, budget, share)], counts)
        return counts, lifts.from_sweeps(
            rows, counts, places, traits, budget, share, sweeps=2, max_items=max_items
        )

    def _by_long_tail(
        self, rows: csr_array, counts: np.ndarray, budget: Budget, reserved: float, max_items: int
    ) -> tuple[np.ndarray, lifts.Lifts]:
        """The frequent items' patterns stand in for features, as the start of a sweep."""
        kept = lifts.gram_items(counts, budget, WIDE_MARGIN, max_items)
        if len(kept) < FEWEST_GRAM_ITEMS:
            counts = self._count(rows, budget, budget.left - reserved)
            return counts, lifts.Lifts(np.zeros((len(counts), 0)), n_kept=0)
        gram, half = lifts.Gram(rows, counts, kept), (budget.left - reserved) / 2
        found = gram.release(budget, half)
        if found.values.shape[1] < FEWEST_PATTERNS:
            return counts, gram.release(budget, half)
        places = found.places(counts)
        # At about the size of a faint trait of features.
        size = np.sqrt(np.average(places**2, axis=0, weights=counts).mean())
        traits = 0.05 * places / size
        return counts, lifts.from_sweeps(
            rows, counts, places, traits, budget, half, sweeps=1, max_items=max_items
        )

    def for_profiles(self, profiles: csr_array) -> Profiles:
        return Profiles(self.ranker, profiles)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        gram = min(size.items, lifts.MAX_GRAM_ITEMS, settings.get("max_items") or MAX_ITEMS)
        pairs = size.rows * min(size.rows / max(size.users, 1), gram)
        asked = replace(size, test_users=int(blend.users_asked(size.users, size.items)))
        return Cost(
            200 + (40 * gram**2 + 6_000 * size.items + 60 * size.rows + 400 * size.users) / 1e6,
            (20 * gram**3 + 800 * pairs + 60_000 * size.rows) / FLOPS
            + cls.scoring_cost(asked, settings).seconds,
        )

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        cells = size.test_users * size.items
        return Cost(150 + 1_500 * size.items / 1e6, (1_500 + 30 * USUAL_FEATURES) * cells / FLOPS)


def _release_agreement(
    rows: csr_array, features: csr_array, counts: np.ndarray, budget: Budget
) -> float:
    """The users' mean `agreement`: do the features tell which items go together?"""
    traits = tastes.main_traits(features, counts)
    if not traits.size:
        return 0.0
    n_users, sensitivity = budget.users(rows), PER_USER[budget.unit]
    # Enough for a deviation of 0.02 in the mean.
    share = float(np.clip((sensitivity * budget.noise() / n_users / 0.02) ** 2, 0.002, 0.05))
    total = tastes.agreement(
        rows, tastes.in_unit_ball(tastes.evened(traits, counts), counts), budget
    )
    return float(budget.release(total, sensitivity=sensitivity, share=share)[0]) / n_users


def _with_released_weights(
    ranker: Ranker, rows: csr_array, random: np.random.Generator, budget: Budget
) -> Ranker:
    """It spends all that is left."""
    lists = blend.Shortlists.of(
        ranker, rows, *blend.hidden_rows(rows, random, budget.users(rows)), random
    )
    sensitivity, share = PER_USER[budget.unit], budget.left / BLEND_STEPS

    def slopes(weights: np.ndarray) -> np.ndarray:
        return budget.release(
            budget.rounded(lists.parts(weights)).sum(axis=0), sensitivity=sensitivity, share=share
        )

    noise = sensitivity * budget.noise(share)
    return replace(ranker, weights=blend.fitted_weights(slopes, ranker.weights, BLEND_STEPS, noise))
