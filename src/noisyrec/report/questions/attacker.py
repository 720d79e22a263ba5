"""What does an attacker still learn, and about whom?"""

from collections.abc import Iterator
from itertools import cycle

import pandas as pd

from noisyrec.analysis.results.keys import ALL, CELL, Cell, Group, cells_of
from noisyrec.analysis.results.study import INTERVAL, SPLIT
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.data.groups import NA
from noisyrec.report.attackers import (
    AUC,
    Attacker,
    attacked_groups,
    attackers_of,
    main_measures,
    overall,
    successes,
)
from noisyrec.report.canvas import COLOURS, MARKERS, RULE, Drawing, Look, view
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import (
    Heading,
    epsilon_label,
    group_label,
    judged,
    opening,
    people,
    with_ends,
)
from noisyrec.report.section import Section
from noisyrec.report.table import ENDS, ReportTable

_NOTE: Look = {"fontsize": 7, "textcoords": "offset points", "ha": "center"}


def section(study: DecidedStudy) -> Section | None:
    if study.attacks.empty:
        return None
    rows = main_measures(study.attacks)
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
        _answer,
        sentences=list(without_dp),
        exhibits=[_figure(study, rows), _exposed(study, rows), _table(study)],
    )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    before, found = overall(study, setting.baseline), successes(study)[setting.plain]
    if found and setting != setting.plain:
        yield "The attacks ran before re-ranking."
    for attack, figures in found.items():
        if (of_all := figures.get(Group(ALL))) is None:
            continue
        sentence = f"{opening(str(attack))}, {attack.success(of_all)}"
        if setting.private and attack in before:
            change = judged(of_all.minus(before[attack]), f"+{attack.heading.style}")
            sentence += (
                f", against {attack.brief(before[attack])} without DP. The change is {change}"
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
        if group != Group(ALL):
            kinds.setdefault(group.attribute, []).append(group)
    rivals = [groups for groups in kinds.values() if len(groups) > 1]
    for most, *others in rivals:
        gap = figures[most].minus(figures[others[-1]])
        if gap.as_widest_of(1 + len(others), len(rivals)).excludes_zero:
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
    rows = rows[(rows["group"] == ALL) & (rows["reranker"] == "none")]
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
            colour, label = colours[mechanism], study.display(mechanism)
            drawing.key(
                "no DP" if mechanism == "none" else label, {"color": colour, "linewidth": 3}
            )
            start = own[(own["model"] == model) & (own["mechanism"] == "none")]
            path = pd.concat([start, points])[["value", "recall"]].to_numpy(float).T
            axes.plot(*path, color=colour, linewidth=0.8, alpha=0.6)
            axes.hlines(y, low, high, color=colour, alpha=0.3, linewidth=1)
            axes.plot(x, y, color=colour, marker=markers[model], linestyle="")
            if mechanism != "none":
                epsilon = epsilon_label(points["epsilon"].iloc[-1])
                axes.annotate(f"ε {epsilon}", (x[-1], y[-1]), (0, -10), color=colour, **_NOTE)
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
    attacks = attackers_of(rows)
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
            "group": [*map(group_label, attacked_groups(rows))],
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
    by_kind = rows.groupby([*CELL, *Attacker._fields, "group_attribute"], sort=False)["value"]
    title = "Who stays exposed: of each kind of group, the one that each attack does best on"
    return _listing(study, "exposed", title, rows.loc[by_kind.idxmax()], [*CELL, "attack", "group"])
