"""Which values of epsilon a search tries next, and what it has found when there are none."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from noisyrec.analysis.decision.crossing import crossing, falling
from noisyrec.analysis.decision.option_tables import objection, reference, valid_loss
from noisyrec.analysis.decision.rule import NOT_BETTER, Wishes
from noisyrec.analysis.decision.searches import Search
from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.study import SERIES, Study
from noisyrec.analysis.statistics.differences import Interval

# A search ends with a bracket this narrow, or after so many values.
NARROW, MAX_VALUES = 1.12, 7
# Without a value that loses too much, it goes down by this factor, but not below the least.
STRIDE, LEAST_EPSILON = 4, 0.01
# A second series is searched too if it seems to need at most this much more.
RIVAL = 1.25
COLUMNS = [*SERIES, "tolerated_loss_pct", "max_epsilon", "epsilon", "user_epsilon"]
COLUMNS += ["ci_low", "ci_high", "values_tried"]


@dataclass(frozen=True)
class Point:
    epsilon: float
    loss: Interval
    # Nothing else keeps it from being shipped.
    sound: bool = True


def next_values(points: Sequence[Point], tolerated: float, ceiling: float) -> list[float]:
    """`points` ascend. Nothing above the nominal epsilon `ceiling` is tried."""
    epsilons = [point.epsilon for point in points]
    guess = crossing(epsilons, [point.loss.value for point in points], tolerated)
    if (upper := smallest_enough(points, tolerated, ceiling)) is None:
        hopeless = guess > ceiling and epsilons[-1] >= ceiling
        return [] if hopeless or ceiling in epsilons else [ceiling]
    if not (below := [epsilon for epsilon in epsilons if epsilon < upper]):
        return [_short(upper / STRIDE)] if upper / STRIDE >= LEAST_EPSILON else []
    if upper <= NARROW * (lower := below[-1]):
        return []
    if not lower < guess < upper:
        guess = math.sqrt(lower * upper)
    sides = (_short(guess * 1.05**side) for side in (-1, 1))
    inside = [one for one in sides if 1.02 * lower < one < upper / 1.02]
    return inside or [_short(math.sqrt(lower * upper))]


def smallest_enough(points: Sequence[Point], tolerated: float, ceiling: float) -> float | None:
    """Both its own loss and the curve's count, so that one lucky run does not."""
    fitted = falling([point.loss.value for point in points])
    enough = (
        point.epsilon
        for point, loss in zip(points, fitted, strict=True)
        if point.sound and max(loss, point.loss.value) <= tolerated and point.epsilon <= ceiling
    )
    return next(enough, None)


def _short(epsilon: float) -> float:
    """Three digits, rounded down."""
    step = 10.0 ** (math.floor(math.log10(epsilon)) - 2)
    return float(f"{math.floor(epsilon / step + 1e-9) * step:.3g}")


class Curve:
    """The settings of one model under one mechanism, with a proof and no forecast."""

    def __init__(self, study: Study, series: tuple[str, ...]) -> None:
        self.study, best = study, reference(study, (series[0], series[1]))
        self.settings = sorted(one for one in _searchable(study) if one[: len(SERIES)] == series)
        self.points = [
            Point(one.epsilon, loss, objection(study, one, loss) != NOT_BETTER)
            for one in self.settings
            if (loss := valid_loss(study, one, best)).known
        ]

    def ceiling(self, max_epsilon: float) -> float:
        nominal = self.study.guarantee(self.settings[0]).nominal_epsilon_for(max_epsilon)
        return nominal if nominal == max_epsilon else _short(nominal)

    def crossings(self, tolerated: float) -> list[float]:
        """As nominal epsilons: of the loss, and of the low and the high end of its interval."""
        epsilons = [point.epsilon for point in self.points]
        curves = zip(*(point.loss for point in self.points), strict=True)
        return [crossing(epsilons, losses, tolerated) for losses in curves]

    def promise(self, wishes: Wishes) -> tuple[float, float]:
        """Smaller is better: the share of the ceiling that it seems to need, and its least loss."""
        ceiling = self.ceiling(wishes.max_epsilon)
        needed = self.crossings(wishes.tolerated_loss_pct)[0] / ceiling
        allowed = [point for point in self.points if point.epsilon <= ceiling]
        if not needed:
            return needed, self.points[0].loss.value
        return needed, allowed[-1].loss.value if allowed else math.inf


def _searchable(study: Study) -> Iterator[Cell]:
    for setting, given in study.guarantees.items():
        is_measured = setting.private and setting == setting.plain and given.more_users == 1
        if is_measured and given.proven and given.delta_is_safe and setting.epsilon:
            yield setting


def most_promising(study: Study) -> Iterator[Search]:
    """Yield one or two new searches for each dataset and protocol that has something to search."""
    wishes = Wishes.of(study.config)
    for place in study.places if wishes.max_epsilon else ():
        series = dict.fromkeys(
            (*one.place, one.model, one.mechanism)
            for one in _searchable(study)
            if one.place == place
            and (wishes.trust_server or not study.guarantee(one).trusts_server)
        )
        curves = {keys: curve for keys in series if (curve := Curve(study, keys)).points}
        ranked = sorted((curve.promise(wishes), keys) for keys, curve in curves.items())
        for at, ((needed, _), (_, _, model, mechanism)) in enumerate(ranked[:2]):
            if not at or needed <= min(RIVAL * ranked[0][0][0], 1):
                yield Search(
                    *place, model, mechanism, wishes.tolerated_loss_pct, wishes.max_epsilon
                )


def advanced(search: Search, study: Study) -> Search:
    """Return the search with its next values, or finished. The study has run all of its values."""
    curve = Curve(study, search.series)
    wishes = search.tolerated_loss_pct, curve.ceiling(search.max_epsilon)
    found, values = smallest_enough(curve.points, *wishes), next_values(curve.points, *wishes)
    values = [value for value in values if value not in search.epsilons]
    if found is not None:
        values = values[: max(MAX_VALUES + search.reused - len(search.epsilons), 0)]
    if values:
        return replace(search, epsilons=[*search.epsilons, *values], found=None, finished=False)
    return replace(search, found=found, finished=True)


def search_table(study: Study, searches: Sequence[Search]) -> pd.DataFrame:
    """The interval is where those of the losses cross the tolerance: 0 or inf beyond all values."""
    rows = []
    for search in searches:
        if not (search.finished and (curve := Curve(study, search.series)).points):
            continue
        figures = [math.nan] * 4
        # The data may have changed since.
        found = smallest_enough(
            curve.points, search.tolerated_loss_pct, curve.ceiling(search.max_epsilon)
        )
        if found != search.found:
            continue
        if found:
            _, low, high = curve.crossings(search.tolerated_loss_pct)
            given = study.guarantee(Cell(*search.series, found))
            figures = [found, given.user_epsilon, min(low, found), max(high, found)]
        wishes = search.tolerated_loss_pct, search.max_epsilon
        rows.append((*search.series, *wishes, *figures, len(search.epsilons)))
    return pd.DataFrame(rows, columns=COLUMNS)
