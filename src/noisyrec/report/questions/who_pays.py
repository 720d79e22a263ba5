"""Who pays? The measure is the change of a group's mean recall."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from noisyrec.data.groups import NA
from noisyrec.evaluation.differences import Extremes, Interval
from noisyrec.evaluation.keys import ALL, CELL, GROUP, HIGH, LOW, Group
from noisyrec.report.bars import Bars
from noisyrec.report.canvas import Drawing, file_name, looks
from noisyrec.report.choice import Choices
from noisyrec.report.comparisons import Figures
from noisyrec.report.curves import BANDS, against_epsilon
from noisyrec.report.labels import (
    MEASURES,
    gap_verdict,
    group_label,
    group_of,
    opening,
    people,
    with_ends,
)
from noisyrec.report.section import Section
from noisyrec.report.setting import Setting
from noisyrec.report.study import BY_EPSILON, Study
from noisyrec.report.table import Heading, ReportTable, interval_columns, measure_table, with_sizes

MEASURE = MEASURES["delta_mean_recall_pct"]
GROUPS_SHOWN = 7
NOT_KNOWN = "not known, since each group that is large enough to compare fares better than average."


def section(study: Study, choices: Choices) -> Section | None:
    if not choices:
        return None
    small = f"A group of fewer than {study.config['report']['min_group_size']} users is small."
    everyone = measure_table(
        "who_pays",
        "What DP costs each group, against the same model without DP",
        "An attribute's gap is its groups' largest figure minus the smallest, without unknown and "
        f"small groups. Δ is over the users whose list changes. {small} {study.basis}"
        + study.caveat,
        study.private,
        ["delta_recall_pct", MEASURE.key, "poplift", "delta_poplift_pct"],
        [*BY_EPSILON, "group"],
    )
    return Section(
        "who-pays",
        "Who pays?",
        "Users with niche and with mainstream tastes are the fifths with the fewest and the most "
        f"popular items in their profiles. The least and the most active users are the thirds with "
        f"the fewest and the most interactions. {small} Small groups are not compared.",
        partial(_answer, study, choices),
        partial(_bars, study, choices),
        exhibits=[_table(study, choices)],
        more=[*_figures(study, choices), with_sizes(everyone, study.private)],
        more_title="Each group at every ε, against the same model without DP",
    )


def _kinds(study: Study, choices: Choices, setting: Setting) -> list[tuple[str, Figures]]:
    """The kind with the largest loss comes first."""
    changes = choices[setting.place].change_pct(setting)
    kinds = study.comparisons[setting.place].by_kind(changes)
    return sorted(kinds, key=lambda kind: min(one.samples[0] for one in kind[1].values()))


def _fare(group: Group, change: Interval) -> str:
    verb, size = ("gain", change) if change.value > 0 else ("lose", change.negated())
    return f"{people(group)} {verb} {with_ends(size, '.1f', '%')}"


def _contrast(figures: Figures) -> str:
    found = Extremes.of(figures)
    low, high = (figures[group].interval for group in (found.lowest, found.highest))
    return (
        f"{_fare(found.lowest, low)}, while {_fare(found.highest, Interval(high.value))}. "
        f"The gap is {with_ends(found.gap, '.1f')} points, "
        f"{gap_verdict(found.gap, found.beyond_chance)}."
    )


def _all_above_average(choices: Choices, setting: Setting, worst_kind: Figures) -> bool:
    """Then those who pay most are in a small group, or in none."""
    average = choices[setting.place].change_pct(setting)[Group(ALL)].samples[0]
    return all(one.samples[0] > average + 1e-9 for one in worst_kind.values())


def worst(study: Study, choices: Choices, setting: Setting) -> str:
    for _, figures in _kinds(study, choices, setting)[:1]:
        if _all_above_average(choices, setting, figures):
            return f"Who pays most: {NOT_KNOWN}"
        found = Extremes.of(figures)
        doubt = "" if found.beyond_chance else "; their gap to others may be chance"
        return f"Who pays most: {_fare(found.lowest, figures[found.lowest].interval)}{doubt}."
    return ""


def most(study: Study, choices: Choices, setting: Setting) -> Iterator[str]:
    """The largest loss over all kinds of group. If that may be chance, the next that is not."""
    kinds = [figures for _, figures in _kinds(study, choices, setting)]
    if not kinds:
        yield "No two groups are large enough to compare."
        return
    if _all_above_average(choices, setting, kinds[0]):
        yield opening(NOT_KNOWN)
        return
    yield opening(_contrast(kinds[0]))
    clear = [figures for figures in kinds if Extremes.of(figures).beyond_chance]
    if clear and clear[0] is not kinds[0]:
        yield opening(_contrast(clear[0]))


def _answer(study: Study, choices: Choices, setting: Setting) -> Iterator[str]:
    for kind, figures in _kinds(study, choices, setting):
        yield f"By {kind}, {_contrast(figures)}"
    if (reference := choices[setting.place].reference) != setting.baseline:
        yield (
            f"As in the decision, losses are counted from {reference}, so they include the change "
            "of model."
        )


def _bars(study: Study, choices: Choices, setting: Setting) -> Bars:
    def ends(figures: Figures) -> dict[str, Interval]:
        rows = sorted((one.interval, group_label(group)) for group, one in figures.items())
        if len(rows) > GROUPS_SHOWN:
            del rows[GROUPS_SHOWN - 2 : -2]
        return {label: interval for interval, label in rows}

    choice = choices[setting.place]
    blocks = [("", ends({Group(ALL): choice.change_pct(setting)[Group(ALL)]}))]
    for kind, figures in _kinds(study, choices, setting):
        cut = f": {GROUPS_SHOWN} of {len(figures)} groups" * (len(figures) > GROUPS_SHOWN)
        blocks.append((f"By {kind}{cut}", ends(figures)))
    caption = f"{MEASURE.label} from {choice.reference}, with 95% intervals, cut at the frame."
    return Bars(caption, "cost_by_group", blocks, MEASURE.style)


def _table(study: Study, choices: Choices) -> ReportTable:
    def rows() -> Iterator[dict[str, Any]]:
        for setting in choices.offered:
            sizes = study.comparisons[setting.place].sizes
            for group, change in choices[setting.place].change_pct(setting).items():
                keys = setting._asdict() | group._asdict() | {"users": sizes[group]}
                yield keys | interval_columns("change_pct", change.interval)

    return ReportTable(
        "cost_by_group",
        "Each group's change of mean recall, for every setting that the decision can name",
        f"It is counted from the best model without DP. {study.basis}{study.caveat}",
        pd.DataFrame(rows()),
        [*CELL, "group"],
        {"users": Heading("Users", ","), "change_pct": Heading(MEASURE.label, MEASURE.style)},
    )


def _figures(study: Study, choices: Choices) -> Iterator[Drawing]:
    rows = study.private[study.private["metric"] == MEASURE.metric]
    rows = choices.defaults_first(rows[~rows["small"] & (rows["member"] != NA)])
    kinds = {"cost_by_taste": ("taste", rows[rows["group"].isin([LOW, HIGH])])}
    for name, own in rows.dropna(subset="member").groupby("attribute", sort=False):
        largest = own.groupby("group")["users"].max().nlargest(GROUPS_SHOWN).index
        kinds[f"who_pays_{file_name(name)}"] = (name, own[own["group"].isin(largest)])
    for name, (kind, own) in kinds.items():
        groups = map(group_of, own[GROUP].drop_duplicates().to_dict("records"))
        lines = {group.group: (group_label(group), look) for group, look in looks(groups).items()}
        caption = f"What DP costs by {kind}, for up to {GROUPS_SHOWN} groups. {BANDS}"
        drawing = Drawing(name, caption)
        own = own.assign(line=own["group"])
        against_epsilon(study, drawing, own, [MEASURE.key], lines, apart=["model"])
        yield drawing
