"""How do all settings compare, in recall and in guarantee?"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noisyrec.evaluation.keys import ALL, CELL, Group
from noisyrec.report.canvas import MARKERS, RULE, Drawing, Look, looks, view
from noisyrec.report.choice import Choices
from noisyrec.report.curves import epsilon_ticks
from noisyrec.report.labels import opening
from noisyrec.report.questions import studied
from noisyrec.report.section import Section
from noisyrec.report.setting import Setting
from noisyrec.report.study import Study
from noisyrec.report.table import Heading, ReportTable, interval_columns

_FLOOR = RULE | {"linestyle": ":", "linewidth": 1.2}
_CHOSEN = {"color": "#000000", "marker": "*", "markersize": 13, "linestyle": "", "mfc": "none"}
_RERANKED = {"color": "#737373", "marker": "x", "markersize": 3.5, "linestyle": ""}


def section(study: Study, choices: Choices) -> Section | None:
    if not choices:
        return None
    return Section(
        "overview",
        "How do all settings compare?",
        f"A setting is a model under a mechanism at one ε. {studied.models(study)} Where nothing "
        "is proven, an audit attacks the mechanism, and shows how much it leaks at least.",
        exhibits=[_figure(study, choices), _table(study, choices)],
    )


def _figure(study: Study, choices: Choices) -> Drawing:
    drawing = Drawing(
        "overview",
        "Recall on the test rows, with 95% intervals, cut at the frame. Each kind of guarantee has "
        "its own panel, since their ε promise different things.",
    )
    cases: dict[tuple[Any, str], list[Setting]] = {}
    for place, choice in choices.items():
        for setting in sorted(choice.private, key=lambda one: not study.guarantee(one).proven):
            given = study.guarantee(setting)
            kind = given.kind + "; fails the audit" * given.ruled_out
            cases.setdefault((place, kind), []).append(setting)
    models = looks(study.models)
    within = [option.setting for option in choices.defaults if option.within_tolerance]
    defaults = [setting for setting in within if not study.guarantee(setting).ruled_out]
    for (place, kind), settings in drawing.fitting(cases.items()):
        mechanisms = list(dict.fromkeys(setting.mechanism for setting in settings))
        where = f"{study.places[place]}: " * (len(study.places) > 1)
        axes = drawing.panel(where + opening(kind), f"({mechanisms[0]})" * (len(mechanisms) == 1))
        xs = _positions(study, axes, settings)
        series: dict[tuple[str, str], list[tuple[float, ...]]] = {}
        for setting in settings:
            point = (xs[setting], *study.figure(setting, "recall"))
            if setting == setting.plain:
                series.setdefault((setting.model, setting.mechanism), []).append(point)
            else:
                axes.plot(*point[:2], **drawing.key("re-ranked", _RERANKED))
            if setting in defaults:
                tolerated = study.config["report"]["tolerated_loss_pct"]
                label = f"the answer for a loss of {tolerated:g}%"
                axes.plot(*point[:2], zorder=3, **drawing.key(label, _CHOSEN))
        for (model, mechanism), points in series.items():
            label, look = model, models[model]
            if len(mechanisms) > 1:
                marker = MARKERS[mechanisms.index(mechanism) % len(MARKERS)]
                label, look = f"{model}, {mechanism}", look | {"marker": marker, "mfc": "white"}
            _draw(axes, points, drawing.key(label, look))
        best, floor = choices[place].reference, study.popularity_recall(place)
        ceiling = study.figure(best, "recall")
        axes.axhline(ceiling.value, **drawing.key("best without DP", RULE))
        axes.axhline(floor, **drawing.key("most popular items", _FLOOR))
        figures = [study.figure(one, "recall") for one in choices[place].private]
        axes.set(ylabel="Recall", ylim=view(*np.transpose([*figures, ceiling, (floor,) * 3])))
        axes.grid(axis="y")
    # The models first, then the marks.
    drawing.legend = dict(sorted(drawing.legend.items(), key=lambda one: "linestyle" in one[1]))
    return drawing


def _draw(axes: Axes, points: Sequence[tuple[float, ...]], look: Look) -> None:
    x, y, low, high = np.transpose(sorted(points))
    axes.vlines(x, low, high, color=look["color"], alpha=0.35, linewidth=1)
    axes.plot(x, y, linewidth=1, **look)


def _positions(study: Study, axes: Axes, settings: list[Setting]) -> dict[Setting, float]:
    given = {setting: study.guarantee(setting) for setting in settings}
    first = given[settings[0]]
    if first.proven or not first.measured:
        levels = {setting: float(f"{one.leak:.6g}") for setting, one in given.items()}
        ticks = sorted(set(levels.values()), reverse=True)
        label = "Proven ε (more private →)" if first.proven else "Nominal ε (more noise →)"
        epsilon_ticks(axes, ticks, label)
        return {setting: ticks.index(level) for setting, level in levels.items()}
    bounds = {setting: one.leak for setting, one in given.items()}
    ends = (max(bounds.values()) + 0.5, min(bounds.values()) - 0.5)
    axes.set(xlim=ends, xlabel="Audited ε, a lower bound (leaks less →)")
    return bounds


def _table(study: Study, choices: Choices) -> ReportTable:
    def rows() -> Iterator[dict[str, Any]]:
        for choice in choices.values():
            for setting in [choice.reference, *choice.private]:
                given = study.guarantee(setting) if setting.private else None
                loss = choice.change_pct(setting)[Group(ALL)].interval.negated()
                yield (
                    setting._asdict()
                    | {"guarantee": given.summary if given else "none"}
                    | interval_columns("recall", study.figure(setting, "recall"))
                    | {"validation_loss_pct": choice.validation_loss.get(setting, math.nan)}
                    | interval_columns("loss_pct", loss)
                )

    return ReportTable(
        "settings",
        "Every setting, with its guarantee and its cost",
        f"Losses are counted from the best model without DP. {study.basis}{study.caveat}",
        pd.DataFrame(rows()),
        CELL,
        {
            "recall": Heading("Recall", ".4f"),
            "loss_pct": Heading("Loss on test rows (%)", ".1f"),
            "validation_loss_pct": Heading("Loss on validation rows (%)", ".1f"),
            "guarantee": Heading("Guarantee"),
        },
    )
