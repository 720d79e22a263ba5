"""What does an attacker still learn, and about whom?"""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import pandas as pd

from noisyrec.analysis.results.cell import CELL, Cell, cells_of
from noisyrec.analysis.results.group import ALL, Group
from noisyrec.analysis.results.study import INTERVAL, SPLIT
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.data.groups import NA
from noisyrec.report.attackers import AUC, Attacker, by_attacker, group_in, successes
from noisyrec.report.canvas import COLOURS, MARKERS, RULE, Drawing, view
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import (
    Heading,
    epsilon_label,
    group_label,
    opening,
    people,
    verdict,
    with_ends,
)
from noisyrec.report.section import Section
from noisyrec.report.table import ENDS, ReportTable


def section(study: DecidedStudy) -> Section | None:
    if study.attacks.empty:
        return None
    rows = successes(study.attacks)
    without_dp = (
        f"On {study.places[setting.place]}, with {study.shown(setting)}: {sentence}"
        for setting in study.settings
        if not study.choices and setting == setting.plain
        for sentence in _answer(study, setting)
    )
    return Section(
        "attacks",
        "What does an attacker still learn, and about whom?",
        f"{AUC} A better attack may learn more. DP does not bound what can be guessed from "
        "tastes that people share, and a list that is made from a true profile reveals that "
        "user's tastes at any ε.",
        partial(_answer, study),
        sentences=list(without_dp),
        exhibits=[_figure(study, rows), _exposed(study, rows), _table(study)],
    )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    rows = successes(study.attacks)
    before, found = by_attacker(rows, setting.baseline), by_attacker(rows, setting.plain)
    if found and setting != setting.plain:
        yield "The attacks ran before re-ranking."
    for attack, figures in found.items():
        overall, style = figures.pop(Group(ALL)), attack.heading.style
        sentence = f"{opening(str(attack))}, {attack.success(overall)}"
        if setting.private and attack in before:
            change = overall.minus(base := before[attack][Group(ALL)])
            sentence += (
                f", against {attack.brief(base)} without DP. The change is "
                f"{with_ends(change, '+' + style)}, {verdict(change, 'a rise', 'a fall')}"
            )
        yield f"{sentence}. {_most_exposed(attack, figures)}".strip()
    if setting.private and (given := study.guarantee(setting)).trusts_server:
        yield "The server holds the true rows, so whoever reads them learns as much as without DP."
    elif setting.private and not given.perturbs_rows:
        yield f"The server sees {given.stored}, so it has no rows to attack."


def _most_exposed(attack: Attacker, figures: dict[Group, Interval]) -> str:
    """Name the most exposed group that stands out from its own kind beyond chance."""
    kinds: dict[str | None, list[Group]] = {}
    for group in sorted(figures, key=figures.__getitem__, reverse=True):
        kinds.setdefault(group.attribute, []).append(group)
    rivals = [groups for groups in kinds.values() if len(groups) > 1]
    for most, *others in rivals:
        gap = figures[most].minus(figures[others[-1]])
        if gap.as_widest_of(1 + len(others)).excludes_zero:
            return (
                f"Clearly more exposed are {people(most)}, at {attack.brief(figures[most])}, than "
                f"{people(others[-1])}, at {attack.brief(figures[others[-1]])}: a gap of "
                f"{with_ends(gap, attack.heading.style)}."
            )
    return "No group stands out beyond chance." if rivals else ""


def _figure(study: DecidedStudy, rows: pd.DataFrame) -> Drawing:
    drawing = Drawing(
        "attacks",
        "Recall against each attack's success. Bars are the attack's 95% interval. Up and left is "
        f"better. A line runs from no DP through a mechanism's ε.{study.caveat}",
    )
    rows = rows[(rows["group"] == ALL) & (rows["reranker"] == "none")].dropna(subset="value")
    rows = rows.assign(recall=[study.figure(one, "recall").value for one in cells_of(rows)])
    mechanisms = rows.loc[rows["mechanism"] != "none", "mechanism"].unique()
    colours = {"none": "#000000"} | dict(zip(mechanisms, cycle(COLOURS[:-1])))
    markers = dict(zip(study.models, cycle(MARKERS)))
    for keys, own in drawing.fitting(rows.groupby([*SPLIT, *Attacker._fields], sort=False)):
        attack = Attacker(*keys[2:])
        axes = drawing.panel(study.titled(keys[:2], opening(str(attack))))
        for (model, mechanism), points in own.groupby(["model", "mechanism"], sort=False):
            points = points.sort_values("epsilon", ascending=False)
            x, low, high, y = points[[*INTERVAL, "recall"]].to_numpy(float).T
            colour = drawing.key(
                study.display(mechanism) if mechanism != "none" else "no DP",
                {"color": colours[mechanism], "linewidth": 3},
            )["color"]
            start = own[(own["model"] == model) & (own["mechanism"] == "none")]
            path = pd.concat([start, points])[["value", "recall"]].to_numpy(float).T
            axes.plot(*path, color=colour, linewidth=0.8, alpha=0.6)
            axes.hlines(y, low, high, color=colour, alpha=0.3, linewidth=1)
            axes.plot(x, y, color=colour, marker=markers[model], linestyle="")
            if mechanism != "none":
                label = {"fontsize": 7, "color": colour, "textcoords": "offset points"}
                axes.annotate(
                    f"ε {epsilon_label(points['epsilon'].iloc[-1])}",
                    (x[-1], y[-1]),
                    (0, -10),
                    ha="center",
                    **label,
                )
        if chance := [0.5] * (attack.metric == "auc"):
            axes.axvline(*chance, **drawing.key("guessing", RULE))
        limits = view(own[INTERVAL].to_numpy(float), *chance)
        axes.set(xlabel=attack.heading.label, ylabel="Recall", xlim=limits)
        axes.margins(y=0.12)
    for model in rows["model"].unique():
        drawing.key(
            study.display(model), {"color": "#737373", "marker": markers[model], "linestyle": ""}
        )
    return drawing


def _listing(
    study: DecidedStudy, name: str, title: str, rows: pd.DataFrame, keys: list[str]
) -> ReportTable:
    attacks = [Attacker(*keys) for keys in rows[list(Attacker._fields)].itertuples(index=False)]
    groups = [group_in(row) for row in rows.to_dict("records")]
    data = rows.rename(columns={end: f"value_{end}" for end in ENDS})
    return ReportTable(
        name,
        title,
        f"{AUC} {study.basis}{study.caveat}",
        data.assign(style=[attack.heading.style for attack in attacks]),
        keys,
        {"value": Heading("Success", "style"), "users": Heading("Users", ",")},
        shown={
            "attack": [opening(str(attack)) for attack in attacks],
            "metric": [attack.heading.label for attack in attacks],
            "group": [group_label(group) for group in groups],
        },
        also_stored=["sees", "attribute", "metric"],
    )


def _table(study: DecidedStudy) -> ReportTable:
    rows = study.attacks[study.attacks["group"] == ALL]
    by_attack = rows.groupby([*SPLIT, *Attacker._fields], sort=False).ngroup()
    rows = rows.loc[by_attack.sort_values(kind="stable").index]
    keys = [*SPLIT, "attack", "metric", *CELL[2:]]
    return _listing(study, "attack_success", "Every attack on every setting", rows, keys)


def _exposed(study: DecidedStudy, rows: pd.DataFrame) -> ReportTable:
    rows = rows[(rows["group"] != ALL) & ~rows["small"] & (rows["member"] != NA)]
    rows = rows.dropna(subset="value")
    by_kind = rows.groupby([*CELL, *Attacker._fields, "group_attribute"], sort=False)["value"]
    title = "Who stays exposed: of each kind of group, the one that each attack does best on"
    return _listing(study, "exposed", title, rows.loc[by_kind.idxmax()], [*CELL, "attack", "group"])
