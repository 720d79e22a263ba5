"""How many users a tolerated loss would need, and whether any number would do."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from noisyrec.analysis.decision.curves import Curve, crossing, study_curves
from noisyrec.analysis.decision.rule import rounded_up
from noisyrec.analysis.results.study import SERIES, Study

COLUMNS = [*SERIES, "user_epsilon", "tolerated_loss_pct", "users", "users_needed", "bound"]
COLUMNS += ["model_limit_pct"]
ABOUT, MORE_THAN, AT_MOST = "about", "more than", "at most"
# These two name no number: the model's own limit is too high, or less noise is worse.
NEVER, UNKNOWN = "never", "unknown"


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
