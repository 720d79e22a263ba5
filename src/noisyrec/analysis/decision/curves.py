"""How a loss falls as its noise does, and from that, how many users a setting needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd
from scipy.optimize import isotonic_regression

from noisyrec.analysis.decision.option_tables import Judge
from noisyrec.analysis.decision.rule import rounded_up
from noisyrec.analysis.results.keys import Cell, Series
from noisyrec.analysis.results.study import SERIES, Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.privacy.budgets.accounting import gaussian_mu

# A curve has levelled off if its last step of this factor gains under this share of its whole gain.
LAST_STEP, LEVEL_SHARE = 4, 0.1
# On many users even a tiny loss is beyond chance. One below this percentage changes no advice.
LEAST_REVERSAL_PCT = 2
COLUMNS = [*SERIES, "user_epsilon", "tolerated_loss_pct", "users", "users_needed", "bound"]
COLUMNS += ["model_limit_pct"]
ABOUT, MORE_THAN, AT_MOST = "about", "more than", "at most"
# These two name no number: the model's own limit is too high, or less noise is worse.
NEVER, UNKNOWN = "never", "unknown"


@dataclass(frozen=True)
class Point:
    """A setting on a curve, with its loss on the validation rows."""

    setting: Cell
    loss: Interval
    # The decision has no objection to it.
    sound: bool = True
    # Above 1, the point is a forecast for so many times the users.
    more_users: float = 1

    @property
    def epsilon(self) -> float:
        return self.setting.epsilon

    def is_enough(self, tolerated: float) -> bool:
        """Return whether the decision could ship it at that tolerance."""
        return self.sound and rounded_up(self.loss.value) <= tolerated


class Reversal(NamedTuple):
    """Two points of which the one with less noise is clearly worse, and the percent it loses."""

    noisier: Point
    fainter: Point
    loss: Interval


class Curve:
    """The proven settings of one model under one mechanism, from the most noise to the least."""

    def __init__(self, judge: Judge, series: Series, settings: Sequence[Cell]) -> None:
        self.judge, self.series = judge, series
        self.guarantee = judge.study.guarantee(settings[0])
        points = (
            Point(one, loss, not judge.objection(one), judge.study.guarantee(one).more_users)
            for one in settings
            if (loss := judge.valid_loss(one)).known
        )
        self.points = sorted(points, key=self.strength)
        self.measured = [point for point in self.points if point.more_users == 1]
        self.has_forecast = len(self.measured) < len(self.points)
        plain = settings[0].baseline
        self.without_noise = Point(plain, judge.valid_loss(plain))

    def strength(self, point: Point) -> float:
        """Return how far a point's signal stands above its noise.

        A released sum grows with the users, and its noise does not. So what counts is the users
        times Gaussian DP's mu, and forecasts lie on one curve with the measured settings.
        """
        return point.more_users * self.strength_at(point.epsilon)

    def strength_at(self, epsilon: float) -> float:
        """Return the strength of today's users at a nominal epsilon."""
        return gaussian_mu(epsilon, self.guarantee.delta) if self.guarantee.budget else epsilon

    @cached_property
    def reversals(self) -> list[Reversal]:
        """Each pair in which less noise is worse beyond chance, the worst one first."""
        points = [*self.points, self.without_noise]
        pairs = (
            Reversal(noisier, fainter, self.judge.valid_loss(fainter.setting, noisier.setting))
            for noisier, fainter in combinations(points, 2)
            if fainter.loss.value > noisier.loss.value
        )
        large = (one for one in pairs if one.loss.value >= LEAST_REVERSAL_PCT)
        clear = (one for one in large if one.loss.as_widest_of(len(points)).low > 0)
        return sorted(clear, key=lambda one: -one.loss.value)

    @cached_property
    def limit(self) -> float:
        """The loss that no number of users removes: without noise, or where the curve levels."""
        first, last = self.points[0], self.points[-1]
        least = min(point.loss.value for point in self.points)
        before = [
            one for one in self.points if LAST_STEP * self.strength(one) <= self.strength(last)
        ]
        # Under heavy noise a curve is flat too, so it must have fallen first.
        if before and first.loss.low > last.loss.high:
            gain, whole = (one.loss.value - last.loss.value for one in (before[-1], first))
            if gain < LEVEL_SHARE * whole:
                return least
        return min(self.without_noise.loss.value, least)


def curves_of(judge: Judge) -> list[Curve]:
    """Return a curve for each model and proven mechanism, unless there is too little data."""
    found: dict[Series, list[Cell]] = {}
    for setting, given in judge.study.guarantees.items():
        is_noised = setting.private and setting.epsilon > 0 and setting == setting.plain
        if setting.place == judge.place and is_noised and given.proven and given.delta_is_safe:
            name = (
                setting.mechanism.partition("(")[0] if given.more_users > 1 else setting.mechanism
            )
            found.setdefault((*setting.place, setting.model, name), []).append(setting)
    return [] if judge.lack_of_data else [Curve(judge, *one) for one in found.items()]


def study_curves(study: Study) -> dict[Series, Curve]:
    """Return the curves of all datasets and protocols, by their series."""
    return {one.series: one for place in study.places for one in curves_of(Judge(study, place))}


def crossing(strengths: Sequence[float], losses: Sequence[float], tolerated: float) -> float:
    """Return the strength at which the losses fall to `tolerated`, on a log scale.

    `strengths` ascend. Each point has noise of its own, so this follows the nearest curve that
    never rises. The result is 0 if all points lose less, and inf if all lose more.
    """
    fitted = isotonic_regression(losses, increasing=False).x
    if not (within := fitted <= tolerated).any():
        return math.inf
    if not (first := int(within.argmax())):
        return 0.0
    part = (fitted[first - 1] - tolerated) / (fitted[first - 1] - fitted[first])
    return float(strengths[first - 1] ** (1 - part) * strengths[first] ** part)


class Need(NamedTuple):
    """The users that a setting needs. `too_few` and `enough` are numbers that runs stand for."""

    bound: str
    estimate: float = math.nan
    too_few: float = math.nan
    enough: float = math.nan


def users_needed(curve: Curve, epsilon: float, tolerated: float) -> Need:
    """Return how many users the curve's model needs to be shipped at that nominal epsilon."""
    if curve.reversals:
        return Need(UNKNOWN)
    points, today = curve.points, curve.strength_at(epsilon)
    # A lucky run with more noise does not overrule what today's users were measured to give.
    for own in curve.measured:
        if own.epsilon == epsilon and not own.is_enough(tolerated):
            points = points[points.index(own) :]
    users = [curve.judge.sizes["users"] * curve.strength(one) / today for one in points]
    first = next((at for at, one in enumerate(points) if one.is_enough(tolerated)), None)
    if first is None:
        never = rounded_up(curve.limit) > tolerated
        return Need(NEVER) if never else Need(MORE_THAN, users[-1], too_few=users[-1])
    if not first:
        return Need(AT_MOST, users[0], enough=users[0])
    around = slice(first - 1, first + 1)
    losses = [rounded_up(one.loss.value) for one in points[around]]
    return Need(ABOUT, crossing(users[around], losses, tolerated) or users[first], *users[around])


def forecast_table(study: Study) -> pd.DataFrame:
    """Return the table `forecast`, with the users needed at ε = 1 and at the largest allowed."""
    curves = (curve for curve in study_curves(study).values() if curve.has_forecast)
    rows = [row for curve in curves for row in _rows(curve)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"users_needed": "Int64"})


def _rows(curve: Curve) -> Iterator[tuple[Any, ...]]:
    wishes, users = curve.judge.wishes, curve.judge.sizes["users"]
    for level in sorted({min(1.0, wishes.ceiling), wishes.ceiling} - {0}):
        epsilon = curve.guarantee.nominal_epsilon_for(level)
        need = users_needed(curve, epsilon, wishes.tolerated_loss_pct)
        needed = None if math.isnan(need.estimate) else round(need.estimate)
        limit = math.nan if curve.reversals else curve.limit
        yield *curve.series, level, wishes.tolerated_loss_pct, users, needed, need.bound, limit
