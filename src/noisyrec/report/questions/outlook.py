"""What did a search find, and what would more users change?"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from noisyrec.analysis.decision.forecast import MORE_THAN, forecast_series
from noisyrec.analysis.decision.option_tables import reference, valid_loss
from noisyrec.analysis.results.cell import Place
from noisyrec.analysis.results.study import SERIES, Study, at
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.report.canvas import RULE, Drawing, looks
from noisyrec.report.choice import Choices
from noisyrec.report.section import Section
from noisyrec.report.table import Heading, ReportTable, interval_columns


def section(study: Study, choices: Choices) -> Section | None:
    if study.table("forecast").empty:
        return None
    costs = pd.DataFrame(_costs(study))
    table = ReportTable(
        "forecast",
        "The loss of recall with more users: a forecast",
        f"On the validation rows, from today's best model without DP. {study.basis}",
        costs,
        [*SERIES, "epsilon", "users"],
        {"loss_pct": Heading("Loss (%)", ".1f")},
        shown={"users": [f"{count:,} users" for count in costs["users"]]},
    )
    return Section(
        "forecast",
        "What would more users change?",
        "This is a forecast. A released sum grows with the users and its noise does not, so more "
        "users are simulated as today's with less noise. It assumes the same catalogue and the "
        "same kind of users, and leaves out what more data gives even without DP.",
        sentences=[
            f"On {name}: {sentence}"
            for place, name in study.places.items()
            for sentence in users_needed(study, place)
        ],
        exhibits=[_figure(study, costs), table],
    )


def users_needed(study: Study, place: Place) -> Iterator[str]:
    """For the model that needs the fewest."""
    rows = at(study.table("forecast"), place)
    if rows.empty:
        return
    order = rows.assign(never=rows["bound"] == MORE_THAN).sort_values(["never", "users_needed"])
    best = order.iloc[0]
    own = rows[(rows[SERIES] == best[SERIES]).all(axis=1)]
    each = (
        f"{row.bound} {float(f'{row.users_needed:.2g}'):,.0f} users at ε = {row.user_epsilon:g}"
        for row in own.itertuples()
    )
    yield (
        f"By a forecast, {best['model']} under {best['mechanism']} needs {', and '.join(each)}, to "
        f"lose at most {best['tolerated_loss_pct']:g}%. The data has {best['users']:,}."
    )


def searched(study: Study, place: Place) -> Iterator[str]:
    for row in at(study.table("search"), place).itertuples():
        subject = f"{row.model} under {row.mechanism}"
        wish = f"loses at most {row.tolerated_loss_pct:g}%"
        if math.isnan(row.epsilon):
            yield f"There is no whole-user ε up to {row.max_epsilon:g} at which {subject} {wish}."
            continue
        low = f"{row.ci_low:.3g}" if row.ci_low else "less than any that was tried"
        high = (
            spelled_epsilon(row.ci_high)
            if row.ci_high < math.inf
            else "more than any that was tried"
        )
        found = f"{row.epsilon:g} (95%: from {low} to {high})"
        yield f"The smallest ε at which {subject} {wish} is {found}."


def _costs(study: Study) -> Iterator[dict[str, object]]:
    for series, settings in forecast_series(study).items():
        place = settings[0].place
        best, users = reference(study, place), at(study.table("datasets"), place)["users"].item()
        for one in sorted(
            settings, key=lambda one: (-one.epsilon, study.guarantee(one).more_users)
        ):
            keys = dict(zip(SERIES, series, strict=True)) | {"epsilon": one.epsilon}
            count = {"users": round(users * study.guarantee(one).more_users)}
            yield keys | count | interval_columns("loss_pct", valid_loss(study, one, best))


def _figure(study: Study, costs: pd.DataFrame) -> Drawing:
    drawing = Drawing(
        "forecast",
        "A forecast of the loss on the validation rows, with 95% intervals. Only the points at "
        "today's number of users are measured.",
    )
    styles = looks(sorted(costs["epsilon"].unique(), reverse=True))
    for (dataset, protocol, model, mechanism), own in drawing.fitting(
        costs.groupby(SERIES, sort=False)
    ):
        axes = drawing.panel(
            f"{study.places[dataset, protocol]}: {model}, {mechanism}", "(forecast)"
        )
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
