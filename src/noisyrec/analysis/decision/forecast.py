"""How many users a tolerated loss would need.

A released sum grows with the users, and its noise does not. So what counts is the users times mu,
and all of a model's runs under a central mechanism, forecasts or not, lie on one curve of that.
"""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from noisyrec.analysis.decision.crossing import crossing
from noisyrec.analysis.decision.option_tables import reference, valid_loss
from noisyrec.analysis.decision.rule import Wishes
from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.study import SERIES, Study, at
from noisyrec.privacy.budgets.accounting import gaussian_mu

COLUMNS = [*SERIES, "user_epsilon", "tolerated_loss_pct", "users", "users_needed", "bound"]
ABOUT, MORE_THAN, AT_MOST = "about", "more than", "at most"


def forecast_series(study: Study) -> dict[tuple[str, ...], list[Cell]]:
    """Return the settings of each model and central mechanism that has a forecast."""
    found: dict[tuple[str, ...], list[Cell]] = {}
    for setting, given in study.guarantees.items():
        if setting == setting.plain and setting.private and given.proven:
            name = setting.mechanism.partition("(")[0]
            found.setdefault((*setting.place, setting.model, name), []).append(setting)
    return {
        series: settings
        for series, settings in found.items()
        if any(study.guarantee(one).more_users > 1 for one in settings)
    }


def forecast_table(study: Study) -> pd.DataFrame:
    rows = [
        (*series, *found)
        for series, settings in forecast_series(study).items()
        for found in _needs(study, settings, Wishes.of(study.config))
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _needs(study: Study, settings: list[Cell], wishes: Wishes) -> Iterator[tuple[Any, ...]]:
    place, given = settings[0].place, study.guarantee(settings[0])
    best, users = reference(study, place), at(study.table("datasets"), place)["users"].item()
    points = sorted(
        (study.guarantee(one).more_users * gaussian_mu(one.epsilon, given.delta), loss.value)
        for one in settings
        if (loss := valid_loss(study, one, best)).known
    )
    if not points:
        return
    strengths, losses = zip(*points, strict=True)
    needed, bound = crossing(strengths, losses, wishes.tolerated_loss_pct), ABOUT
    if not 0 < needed < math.inf:
        needed, bound = (strengths[-1], MORE_THAN) if needed else (strengths[0], AT_MOST)
    for level in sorted({min(1.0, wishes.max_epsilon), wishes.max_epsilon} - {0}):
        times = needed / gaussian_mu(given.nominal_epsilon_for(level), given.delta)
        yield level, wishes.tolerated_loss_pct, users, round(users * times), bound
