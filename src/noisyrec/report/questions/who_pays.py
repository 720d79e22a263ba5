"""Who pays? The measure is the change of a group's mean recall."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np

from noisyrec.analysis.results.keys import ALL, CELL, HIGH, LOW, Cell, Group
from noisyrec.analysis.results.study import BY_EPSILON
from noisyrec.analysis.statistics.differences import Extremes, Figures, Interval
from noisyrec.data.groups import NA
from noisyrec.report.canvas import COLOURS, Drawing, file_name, view
from noisyrec.report.choice import Choice, DecidedStudy
from noisyrec.report.labels import METRICS, Heading, group_label, listed, people, with_ends
from noisyrec.report.plots import against_epsilon, rows_panel, short_label
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, metric_table, with_intervals

CHANGE = "delta_mean_recall_pct"
GROUPS_SHOWN = 7


def section(study: DecidedStudy) -> Section | None:
    if study.private.empty:
        return None
    small = f"A group of fewer than {study.config['report']['min_group_size']} users is small."
    everyone = metric_table(
        study,
        "who_pays",
        "What DP costs each group, against the same model without DP",
        study.private,
        ["delta_recall_pct", CHANGE, "poplift", "delta_poplift_pct"],
        [*BY_EPSILON, "group"],
        "An attribute's gap is its groups' largest figure minus the smallest, without unknown and "
        f"small groups. Δ is over the users whose list changes. {small}",
    )
    return Section(
        "who-pays",
        "Who pays?",
        "This is the cost of DP itself, counted from the same model without it. "
        "Users with niche and with mainstream tastes are the fifths with the fewest and the most "
        f"popular items in their profiles. The least and the most active users are the thirds with "
        f"the fewest and the most interactions. {small} Small groups are not compared.",
        _answer,
        exhibits=[
            *(_bars(study, choice) for choice in study.choices.values()),
            _table(study),
        ],
        more=[*_figures(study), everyone],
        more_title="Each group at every ε, against the same model without DP",
        finding="Who pays",
    )


def _by_dp(study: DecidedStudy, setting: Cell) -> Figures:
    return study.comparisons[setting.place].recall_change_pct(setting, setting.baseline)


def _kinds(study: DecidedStudy, setting: Cell) -> list[tuple[str, Figures]]:
    """Return each kind of group with its figures, starting with the kind that loses most."""
    kinds = study.comparisons[setting.place].by_kind(_by_dp(study, setting))
    return sorted(kinds, key=lambda kind: min(one.samples[0] for one in kind[1].values()))


def _fare(group: Group, change: Interval) -> str:
    verb, size = ("gain", change) if change.value > 0 else ("lose", change.negated())
    return f"{people(group)} {verb} {with_ends(size, '.1f', '%')}"


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    if not setting.private:
        return
    kinds = _kinds(study, setting)
    by_chance = []
    for kind, figures in kinds:
        found = Extremes.of(figures, len(kinds))
        if not found.beyond_chance:
            by_chance.append(kind)
            continue
        low, high = (figures[group].interval for group in (found.lowest, found.highest))
        yield (
            f"By {kind}, {_fare(found.lowest, low)}, while "
            f"{_fare(found.highest, Interval(high.value))}. The gap is "
            f"{with_ends(found.gap, '.1f')} points, which is beyond chance."
        )
    if by_chance:
        yield f"By {listed(by_chance)}, the gaps between groups may be chance."
    if not kinds:
        yield "No two groups are large enough to compare."


def _bars(study: DecidedStudy, choice: Choice) -> Drawing:
    """Draw a panel for each setting that the decision can name. The page shows the chosen one."""
    place = f"_{file_name('-'.join(choice.place))}" if len(study.places) > 1 else ""
    caption = (
        "Bars are each group's change of mean recall from the same model without DP, on "
        f"{study.places[choice.place]}. Black lines are 95% intervals, cut at the frame."
    )
    drawing = Drawing(f"cost_by_group{place}", caption)
    for setting in drawing.fitting(
        one for one in study.subjects if one.private and one.place == choice.place
    ):
        rows = [(Group(ALL), _by_dp(study, setting)[Group(ALL)].interval, "#737373")]
        for (_, figures), colour in zip(_kinds(study, setting), cycle(COLOURS)):
            ordered = sorted(figures, key=lambda group: figures[group].samples[0])
            if len(ordered) > GROUPS_SHOWN:
                del ordered[GROUPS_SHOWN - 2 : -2]
            rows += [(group, figures[group].interval, colour) for group in ordered]
        groups, intervals, colours = zip(*rows, strict=True)
        labels = [short_label(group_label(group)) for group in groups]
        axes = rows_panel(drawing, str(study.shown(setting)), labels, 1)
        drawing.panels[-1].about = setting
        changes, lows, highs = np.transpose(intervals)
        axes.barh(range(len(rows)), changes, 0.6, color=colours, alpha=0.6)
        axes.hlines(range(len(rows)), lows, highs, color="#000000", linewidth=0.8)
        axes.set(xlabel=METRICS[CHANGE].label, xlim=view(intervals, 0))
    return drawing


def _table(study: DecidedStudy) -> ReportTable:
    def rows() -> Iterator[dict[str, Any]]:
        for setting in study.subjects:
            comparisons, by_dp = study.comparisons[setting.place], _by_dp(study, setting)
            in_all = comparisons.recall_change_pct(setting, study.choices[setting.place].reference)
            for group, change in in_all.items():
                keys = setting._asdict() | group._asdict() | {"users": comparisons.sizes[group]}
                yield keys | {"dp_change_pct": by_dp[group].interval, "change_pct": change.interval}

    return ReportTable(
        "cost_by_group",
        "Each group's change of mean recall, for every setting that the page can answer for",
        f"{study.basis}{study.caveat}",
        with_intervals(rows()),
        [*CELL, "group"],
        {
            "users": Heading("Users", ","),
            "dp_change_pct": Heading("From the same model without DP (%)", ".1f"),
            "change_pct": Heading("From the best model without DP (%)", ".1f"),
        },
    )


def _figures(study: DecidedStudy) -> Iterator[Drawing]:
    rows = study.private[study.private["metric"] == CHANGE]
    rows = study.defaults_first(rows[~rows["small"] & (rows["member"] != NA)])
    kinds = {"cost_by_taste": ("taste", rows[rows["group"].isin([LOW, HIGH])])}
    for name, own in rows.dropna(subset="member").groupby("attribute", sort=False):
        largest = own.groupby("group")["users"].max().nlargest(GROUPS_SHOWN).index
        kinds[f"who_pays_{file_name(name)}"] = (name, own[own["group"].isin(largest)])
    for name, (kind, own) in kinds.items():
        caption = f"What DP costs by {kind}, for up to {GROUPS_SHOWN} groups."
        yield against_epsilon(study, name, caption, own, [CHANGE], "group")
