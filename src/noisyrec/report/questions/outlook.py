"""What did a search find, and what would more users change?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.decision.curves import (
    ABOUT,
    MORE_THAN,
    NEVER,
    Curve,
    Need,
    Point,
    users_needed,
)
from noisyrec.analysis.decision.rule import Decision, Wishes, rounded_up
from noisyrec.analysis.decision.search_steps import FOUND, NONE_ENOUGH, UNFINISHED
from noisyrec.analysis.results.study import SERIES
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.report.canvas import RULE, Drawing, looks
from noisyrec.report.choice import Choice, DecidedStudy
from noisyrec.report.labels import Heading, with_ends
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, with_intervals

ANCHOR = "forecast"


def section(study: DecidedStudy) -> Section | None:
    """Return the forecast's exhibits. Its sentences follow a reader's wishes, in `forecast`."""
    costs = with_intervals(row for choice in study.choices.values() for row in _costs(choice))
    if costs.empty:
        return None
    table = ReportTable(
        "forecast",
        "The loss of recall with more users: a forecast",
        "On the validation rows, from today's best model without DP. Only the rows with today's "
        f"number of users are measured. {study.basis}",
        costs,
        [*SERIES, "epsilon", "users"],
        {"loss_pct": Heading("Loss (%)", ".1f")},
        shown={
            "users": [f"{count:,} users" for count in costs["users"]],
            "loss_pct": costs["loss_pct"].map(rounded_up),
        },
        also_stored=["simulated"],
    )
    return Section(
        ANCHOR,
        "What would more users change?",
        "This is a forecast. A released sum grows with the users and its noise does not, so more "
        "users are simulated as today's with less noise, and a run at a larger ε stands for more "
        "users at a smaller one. It assumes the same catalogue and the same kind of users, and "
        "leaves out what more data gives even without DP.",
        exhibits=[_figure(study, costs), table],
    )


def forecast_subject(
    choice: Choice, decision: Decision, wishes: Wishes
) -> tuple[Curve, Point] | None:
    """Return the named setting if it has a forecast, or else the best allowed one that has."""
    named = decision.option.setting if decision.option else None
    allowed = (
        (curve, point)
        for curve in choice.curves(wishes)
        for point in curve.measured
        if curve.has_forecast and choice.options[point.setting].user_epsilon <= wishes.ceiling
    )
    return min(allowed, key=lambda one: (one[1].setting != named, one[1].loss.value), default=None)


def forecast(choice: Choice, decision: Decision, wishes: Wishes) -> Iterator[str]:
    """Yield what more users would change, for one setting and for its strongest epsilon."""
    if not (found := forecast_subject(choice, decision, wishes)):
        if any(one.has_forecast for one in choice.all_curves):
            yield "The forecast was run for no setting that meets your ε and your trust."
        return
    (curve, subject), tolerated = found, wishes.tolerated_loss_pct
    for point in dict.fromkeys([subject, curve.measured[0]]):
        name = choice.name(point.setting)
        if point.is_enough(tolerated):
            yield f"Today's {choice.sizes['users']:,} users are enough for {name}."
            continue
        need = users_needed(curve, point.epsilon, tolerated)
        said = need_in_words(choice, point, need)
        yield said if curve.reversals else f"{said} {_parts_of_loss(curve, point)}".strip()


def need_in_words(choice: Choice, point: Point, need: Need) -> str:
    """Say how many users a setting needs, for which today's are too few."""
    name = choice.name(point.setting)
    if need.bound == ABOUT:
        between = f"between {need.too_few:,.0f} and {need.enough:,.0f} users"
        return f"By the forecast, {name} needs {between}."
    if need.bound == MORE_THAN:
        return f"By the forecast, even {need.too_few:,.0f} users are too few for {name}."
    if need.bound == NEVER:
        return f"No number of users brings {name} within your tolerance."
    return f"Less noise makes this model worse, so no number of users is forecast for {name}."


def _parts_of_loss(curve: Curve, point: Point) -> str:
    loss, limit = rounded_up(point.loss.value), max(rounded_up(curve.limit), 0)
    if loss <= 0:
        return ""
    if not limit:
        return f"Its loss of {loss:.1f}% is all noise, which more users reduce."
    return (
        f"Of its loss of {loss:.1f}%, more users can remove up to {loss - limit:.1f} points. The "
        f"other {limit:.1f} are the model's own limit."
    )


def reversals(choice: Choice, wishes: Wishes) -> Iterator[str]:
    """Yield a sentence for each model and mechanism that less noise makes clearly worse."""

    def name(curve: Curve, point: Point) -> str:
        if not point.setting.private:
            return "without DP"
        users = f" with {point.more_users:g} times the users" * (point.more_users > 1)
        return f"at ε = {point.epsilon:g}{users}"

    for curve in choice.curves(wishes):
        for noisier, fainter, loss in curve.reversals[:1]:
            model, mechanism = map(choice.study.display, curve.series[2:])
            yield (
                f"Less noise is clearly worse for {model} under {mechanism}: its validation recall "
                f"{name(curve, fainter)} is {with_ends(loss, '.1f', '%')} below that "
                f"{name(curve, noisier)}. So no advice here counts on less noise for it."
            )


def searches_for(choice: Choice, wishes: Wishes) -> list[dict[str, Any]]:
    """Return the rows of the searches that looked for the config's wishes, if these are those."""
    sought = wishes.tolerated_loss_pct, wishes.ceiling
    rows = choice.searches if wishes == choice.wishes else []
    return [row for row in rows if (row["tolerated_loss_pct"], row["max_epsilon"]) == sought]


def searched(choice: Choice, wishes: Wishes) -> Iterator[str]:
    """Yield what each search for these wishes found, and name every unfinished one."""
    for row in choice.searches:
        subject = " under ".join(choice.study.display(row[key]) for key in SERIES[2:])
        if row["status"] == UNFINISHED:
            yield f"The search for {subject} is unfinished. `noisyrec search` goes on with it."
        elif any(row is one for one in searches_for(choice, wishes)):
            yield _found(row, f"{subject} loses at most {row['tolerated_loss_pct']:g}%")


def _found(row: dict[str, Any], wish: str) -> str:
    if row["status"] == NONE_ENOUGH:
        return f"The search found no whole-user ε up to {row['max_epsilon']:g} at which {wish}."
    if row["status"] != FOUND:
        return f"At ε = {row['epsilon']:g}, {wish}. The search ran out of values, so less may do."
    low = f"{row['ci_low']:.3g}" if row["ci_low"] else "less than any that was tried"
    high = spelled_epsilon(row["ci_high"])
    if math.isinf(row["ci_high"]):
        high = "more than any that was tried"
    return f"The smallest ε at which {wish} is {row['epsilon']:g} (95%: from {low} to {high})."


def _costs(choice: Choice) -> Iterator[dict[str, object]]:
    for curve in (one for one in choice.all_curves if one.has_forecast):
        for point in sorted(curve.points, key=lambda one: (-one.epsilon, one.more_users)):
            yield dict(zip(SERIES, curve.series, strict=True)) | {
                "epsilon": point.epsilon,
                "simulated": point.more_users > 1,
                "users": round(choice.sizes["users"] * point.more_users),
                "loss_pct": point.loss,
            }


def _figure(study: DecidedStudy, costs: pd.DataFrame) -> Drawing:
    drawing = Drawing(
        "forecast",
        "A forecast of the loss on the validation rows. Bars are 95% intervals. Only the points at "
        "today's number of users are measured.",
    )
    styles = looks(sorted(costs["epsilon"].unique(), reverse=True))
    for keys, own in drawing.fitting(costs.groupby(SERIES, sort=False)):
        series = ", ".join(map(study.display, keys[2:]))
        axes = drawing.panel(f"{study.places[keys[:2]]}: {series}", "(forecast)")
        for epsilon, points in own.groupby("epsilon", sort=False):
            x, y, low, high = points.filter(regex="users|loss_pct").to_numpy(float).T
            look = drawing.key(f"ε = {epsilon:g}", styles[epsilon])
            axes.plot(np.log10(x), y, linestyle="--", linewidth=1, **look)
            axes.vlines(np.log10(x), low, high, color=look["color"], alpha=0.35)
        counts = sorted(own["users"].unique())
        axes.set_xticks(np.log10(counts), [f"{count:,}" for count in counts])
        axes.axhline(0, **RULE)
        axes.margins(x=0.15)
        axes.set(xlabel="Users", ylabel="Loss of recall (%)")
    return drawing
