"""How do all settings compare, in recall, in risk and against the same attackers?"""

import math
from collections.abc import Iterator
from itertools import cycle
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noisyrec.analysis.decision.rule import rounded_up
from noisyrec.analysis.results.keys import CELL, Cell
from noisyrec.analysis.results.study import BY_EPSILON
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.report.attackers import AUC, overall
from noisyrec.report.canvas import COLOURS, MARKERS, RULE, Drawing, view
from noisyrec.report.choice import Choice, DecidedStudy
from noisyrec.report.labels import Heading, metric_label, opening
from noisyrec.report.questions import studied
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, with_intervals

_NO_ATTACK = "No attack was run: the config's key attacks turns them on."
_FLOOR = RULE | {"linestyle": ":", "linewidth": 1.2}
_RERANKED = {"color": "#737373", "marker": "x", "markersize": 3.5, "linestyle": ""}


def section(study: DecidedStudy) -> Section | None:
    if not study.choices:
        return None
    return Section(
        "overview",
        "How do all settings compare?",
        studied.models(study),
        exhibits=[_figure(study), _attackers(study), _costs(study)],
    )


def _figure(study: DecidedStudy) -> Drawing:
    drawing = Drawing(
        "overview",
        "Recall on the test rows against the proven ε for a whole user. Bars are 95% intervals. Up "
        "and left is better." + " A star marks the setting to ship, if any." * study.decides,
    )
    drawing.starred = study.shipped
    mechanisms = dict.fromkeys(setting.mechanism for setting in study.shippable)
    colours = dict(zip(mechanisms, cycle(COLOURS)))
    markers = dict(zip(study.models, cycle(MARKERS)))
    for place, choice in drawing.fitting(study.choices.items()):
        axes = drawing.panel(study.places[place], height=2.2)
        xs, series = _positions(axes, choice), dict[tuple[str, str], list[tuple[float, ...]]]()
        for setting in choice.options:
            point = (xs[setting], *study.figure(setting, "recall"))
            drawing.panels[-1].points[setting] = point[0], point[1]
            if setting == setting.plain:
                series.setdefault((setting.model, setting.mechanism), []).append(point)
            else:
                axes.plot(*point[:2], **drawing.key("re-ranked", _RERANKED))
        for (model, mechanism), points in series.items():
            x, y, low, high = np.transpose(sorted(points))
            look = {"color": colours[mechanism], "marker": markers[model], "linewidth": 1}
            axes.vlines(x, low, high, color=look["color"], alpha=0.35, linewidth=1)
            names = [model] if mechanism == "none" else [model, mechanism]
            axes.plot(x, y, **drawing.key(", ".join(map(study.display, names)), look))
        ceiling, floor = study.figure(choice.reference, "recall"), study.popularity_recall(place)
        axes.axhline(ceiling.value, **drawing.key("best without DP", RULE))
        axes.axhline(floor, **drawing.key("most popular items", _FLOOR))
        figures = [study.figure(one, "recall") for one in choice.options]
        axes.set(ylabel=metric_label(study, "recall"), ylim=view([*figures, ceiling], floor))
        axes.grid(axis="y")
    # The models first, then the marks.
    drawing.legend = dict(sorted(drawing.legend.items(), key=lambda one: "linestyle" in one[1]))
    return drawing


def _positions(axes: Axes, choice: Choice) -> dict[Cell, float]:
    """Place the settings on a log scale, whose ends have room for an ε of 0 and for no proof."""
    levels = {setting: option.user_epsilon for setting, option in choice.options.items()}
    logs = [math.log10(level) for level in levels.values() if 0 < level < math.inf]
    ticks: dict[float, str] = {}
    first, last = math.floor(min(logs, default=0)), math.ceil(max(logs, default=0))
    if logs:
        powers = range(first, last + 1, 1 + (last - first) // 6)
        ticks = {power: f"{10.0**power:,g}" for power in powers}
    gap = 0.5 + (last - first) / 6
    ends = {0.0: (first - gap, "0"), math.inf: (last + gap, "no proof")}
    ticks |= {x: label for level, (x, label) in ends.items() if level in levels.values()}
    axes.set_xticks(list(ticks), list(ticks.values()))
    margin = 0.06 * (max(last, *ticks) - min(ticks) + 2)
    axes.set_xlim(min(ticks) - margin, max(last, *ticks) + margin)
    axes.set_xlabel("ε for a whole user (more risk →)")
    return {
        setting: ends[level][0] if level in ends else math.log10(level)
        for setting, level in levels.items()
    }


def _attackers(study: DecidedStudy) -> ReportTable:
    found = {
        one: overall(study, one)
        for one in study.settings
        if one.place in study.choices and one == one.plain
        if one in study.shippable or not one.private
    }
    attackers = dict.fromkeys(attacker for figures in found.values() for attacker in figures)
    names = {one: "_".join(filter(None, one)) for one in sorted(attackers, key=attrgetter("sees"))}

    def row(setting: Cell) -> dict[str, Any]:
        risk = {"user_epsilon": math.inf, "max_tpr_at_1pct": 1.0, "server": "the true rows"}
        if given := study.guarantees.get(setting):
            risk = {name: getattr(given, name) for name in ("user_epsilon", "max_tpr_at_1pct")}
            risk["server"] = given.stored
        figures = {names[attacker]: figure for attacker, figure in found[setting].items()}
        return setting._asdict() | risk | figures | {"recall": study.figure(setting, "recall")}

    data = with_intervals(map(row, found))
    columns = {
        "user_epsilon": Heading("Whole-user ε"),
        "recall": Heading("Recall", ".3f"),
        "max_tpr_at_1pct": Heading("An attacker finds at most"),
    }
    for one, name in names.items():
        columns[name] = Heading(f"{opening(str(one))}: {one.heading.label}", one.heading.style)
    columns["server"] = Heading("The server sees")
    measured = f"{AUC} A trusted server stores the true rows, so they leak as without DP."
    return ReportTable(
        "attackers",
        "Every setting against the same attackers",
        "± and brackets give 95% intervals. " + (measured if names else _NO_ATTACK),
        data,
        BY_EPSILON,
        columns,
        shown={
            "user_epsilon": data["user_epsilon"].map(spelled_epsilon).replace("∞", "no proof"),
            "max_tpr_at_1pct": data["max_tpr_at_1pct"].map(spelled_share),
        },
        starts_open=True,
    )


def _costs(study: DecidedStudy) -> ReportTable:
    def rows() -> Iterator[dict[str, Any]]:
        for choice in study.choices.values():
            if choice.reference not in choice.options:
                recall = study.figure(choice.reference, "recall")
                yield choice.reference._asdict() | {"recall": recall, "guarantee": "none"}
            for setting, option in choice.options.items():
                yield option.as_row() | {
                    "recall": study.figure(setting, "recall"),
                    "validation_loss_pct": option.valid_loss_pct,
                    "guarantee": study.guarantee(setting).summary,
                }

    data = with_intervals(rows())
    return ReportTable(
        "settings",
        "Every setting, with its guarantee and its cost",
        "A loss is counted from the best model without DP, and DP's own from the same model "
        f"without it. {study.basis}{study.caveat}",
        data,
        CELL,
        {
            "recall": Heading("Recall", ".4f"),
            "loss_pct": Heading("Loss on test rows (%)", ".1f"),
            "dp_loss_pct": Heading("DP's own loss (%)", ".1f"),
            "validation_loss_pct": Heading("Loss on validation rows (%)", ".1f"),
            "guarantee": Heading("Guarantee"),
        },
        shown={"validation_loss_pct": data["validation_loss_pct"].map(rounded_up, "ignore")},
    )
