"""Which values of epsilon a search tries next, and what it has found when there are none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from noisyrec.analysis.decision.curves import Curve, Point, crossing, curves_of
from noisyrec.analysis.decision.option_tables import Judge
from noisyrec.analysis.decision.rule import Wishes
from noisyrec.analysis.decision.searches import Search
from noisyrec.analysis.results.keys import Cell, Place, Series
from noisyrec.analysis.results.study import SERIES, Study
from noisyrec.config.release import rounded_down

# A search ends with a bracket this narrow, or after so many values.
NARROW, MAX_VALUES = 1.12, 7
# A wider bracket than this is halved, since a straight line through it guesses badly.
WIDE = 5
# Without a value that loses too much, it goes down by this factor, but not below the least.
STRIDE, LEAST_EPSILON = 4, 0.01
# A second series is searched too if it seems to need at most this much more.
RIVAL = 1.25
FOUND, NONE_ENOUGH, RAN_OUT, UNFINISHED = "found", "none enough", "ran out", "unfinished"
COLUMNS = [*SERIES, "tolerated_loss_pct", "max_epsilon", "epsilon", "user_epsilon"]
COLUMNS += ["ci_low", "ci_high", "values_tried", "status"]


def next_values(points: Sequence[Point], tolerated: float, ceiling: float) -> list[float]:
    """Return the epsilons to try next, up to the nominal epsilon `ceiling`. `points` ascend."""
    epsilons = [point.epsilon for point in points]
    if (upper := smallest_enough(points, tolerated, ceiling)) is None:
        return [] if ceiling in epsilons else [ceiling]
    if not (below := [epsilon for epsilon in epsilons if epsilon < upper]):
        return [rounded_down(upper / STRIDE)] if upper / STRIDE >= LEAST_EPSILON else []
    if upper <= NARROW * (lower := below[-1]):
        return []
    if upper > WIDE * lower:
        return [rounded_down(math.sqrt(lower * upper))]
    guess = crossing(epsilons, [point.loss.value for point in points], tolerated)
    if not lower < guess < upper:
        guess = math.sqrt(lower * upper)
    sides = (rounded_down(guess * 1.05**side) for side in (-1, 1))
    inside = [one for one in sides if 1.02 * lower < one < upper / 1.02]
    return inside or [rounded_down(math.sqrt(lower * upper))]


def smallest_enough(points: Sequence[Point], tolerated: float, ceiling: float) -> float | None:
    """Return the smallest epsilon among the points that the decision could ship."""
    enough = (one.epsilon for one in points if one.is_enough(tolerated) and one.epsilon <= ceiling)
    return next(enough, None)


def searches_to_run(study: Study, stored: Sequence[Search]) -> list[Search]:
    """Return the searches that promise most, and the stored ones that have the same wishes.

    A new search reuses the values of a stored one for other wishes. A stored search ends if its
    settings can no longer be judged.
    """
    wishes, found = Wishes.of(study.config), {}
    sought = wishes.tolerated_loss_pct, wishes.ceiling
    tried = {one.series: one.epsilons for one in stored}
    for place in study.places:
        curves = _measured_curves(study, place)
        for series in _most_promising(curves.values(), wishes) if wishes.ceiling else ():
            values = tried.get(series, [])
            found[series] = Search(*series, *sought, values, reused=len(values))
        for one in stored:
            if one.series in curves and (one.tolerated_loss_pct, one.max_epsilon) == sought:
                found[one.series] = one
    return list(found.values())


def _most_promising(curves: Iterable[Curve], wishes: Wishes) -> Iterator[Series]:
    """Yield the one or two series that seem to need the smallest epsilon."""
    trusted = (one for one in curves if wishes.trust_server or not one.guarantee.trusts_server)
    ranked = sorted((_promise(curve, wishes), curve.series) for curve in trusted)
    for at, ((needed, _), series) in enumerate(ranked[:2]):
        if not at or needed <= min(RIVAL * ranked[0][0][0], 1):
            yield series


def advanced(search: Search, study: Study) -> Search:
    """Return the search with its next values, or finished. The study has run all of its values."""
    curve = _measured_curves(study, search.series[:2])[search.series]
    wishes = search.tolerated_loss_pct, _nominal(curve, search.max_epsilon)
    found, values = smallest_enough(curve.measured, *wishes), next_values(curve.measured, *wishes)
    values = [value for value in values if value not in search.epsilons]
    if found is not None:
        values = values[: max(MAX_VALUES + search.reused - len(search.epsilons), 0)]
    if values:
        return replace(search, epsilons=[*search.epsilons, *values], found=None, finished=False)
    return replace(search, found=found, finished=True)


def search_table(study: Study, searches: Sequence[Search]) -> pd.DataFrame:
    """Return the table `search`.

    Its interval is where those of the losses cross the tolerance: 0 or inf beyond all values.
    """
    rows = []
    for search in searches:
        if not (curve := _measured_curves(study, search.series[:2]).get(search.series)):
            continue
        tolerated, figures = search.tolerated_loss_pct, [math.nan] * 4
        found = smallest_enough(curve.measured, tolerated, _nominal(curve, search.max_epsilon))
        if found:
            _, low, high = _crossings(curve, tolerated)
            given = study.guarantee(Cell(*search.series, found))
            figures = [found, given.user_epsilon, min(low, found), max(high, found)]
        tried = len(search.epsilons), _status(search, curve, found)
        rows.append((*search.series, tolerated, search.max_epsilon, *figures, *tried))
    return pd.DataFrame(rows, columns=COLUMNS)


def _status(search: Search, curve: Curve, found: float | None) -> str:
    # The data may have changed since the search finished.
    if not search.finished or found != search.found:
        return UNFINISHED
    if found is None:
        return NONE_ENOUGH
    is_bracketed = any(one.epsilon < found <= NARROW * one.epsilon for one in curve.measured)
    return FOUND if is_bracketed else RAN_OUT


def _measured_curves(study: Study, place: Place) -> dict[Series, Curve]:
    return {curve.series: curve for curve in curves_of(Judge(study, place)) if curve.measured}


def _nominal(curve: Curve, user_epsilon: float) -> float:
    """Return the largest epsilon of the curve's mechanism that keeps to that one for a user."""
    nominal = curve.guarantee.nominal_epsilon_for(user_epsilon)
    return nominal if nominal == user_epsilon else rounded_down(nominal)


def _crossings(curve: Curve, tolerated: float) -> list[float]:
    """Return the epsilons at which the loss, and each end of its interval, meet the tolerance."""
    epsilons = [point.epsilon for point in curve.measured]
    losses = zip(*(point.loss for point in curve.measured), strict=True)
    return [crossing(epsilons, one, tolerated) for one in losses]


def _promise(curve: Curve, wishes: Wishes) -> tuple[float, float]:
    """Return the share of the ceiling that a curve seems to need, and the least that it loses."""
    ceiling = _nominal(curve, wishes.ceiling)
    needed = _crossings(curve, wishes.tolerated_loss_pct)[0] / ceiling
    allowed = [point for point in curve.measured if point.epsilon <= ceiling]
    if not needed:
        return needed, curve.measured[0].loss.value
    return needed, allowed[-1].loss.value if allowed else math.inf
