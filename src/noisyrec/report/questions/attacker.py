"""What does an attacker still learn, and about whom?"""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisyrec.data.groups import NA
from noisyrec.evaluation.differences import Interval
from noisyrec.evaluation.keys import ALL, CELL, HIGH, LOW, Group
from noisyrec.report.canvas import COLOURS, MARKERS, RULE, Drawing, view
from noisyrec.report.choice import Choices
from noisyrec.report.labels import (
    epsilon_label,
    group_label,
    opening,
    people,
    verdict,
    with_ends,
)
from noisyrec.report.section import Section
from noisyrec.report.setting import Setting, rows_of, settings_of
from noisyrec.report.study import INTERVAL, SPLIT, Study
from noisyrec.report.table import ENDS, Heading, ReportTable

AUC = "AUC is 0.5 for guessing, and 1 for an attacker who is always right."
_NOT_RUN = "No attack was run on this setting: the config key attacks turns them on."
_GOALS = {
    "interaction": "telling whether an interaction was in the training data",
    "user": "telling whether a person was in the training data",
    "relink": "finding a person from a few of their items",
}
_SEES = {"rows": "the stored rows", "list": "a user's list", "model": "the model"}
_METRICS = {
    "auc": ("AUC", ".2f"),
    "linked_pct": ("Found (%)", ".1f"),
    "tpr": ("True positive rate", ".3f"),
    "fpr": ("False positive rate", ".4f"),
}


class Attack(NamedTuple):
    attack: str
    sees: str
    attribute: str
    metric: str

    @property
    def goal(self) -> str:
        if self.attack == "attribute":
            return f"guessing {self.attribute}"
        about = f" on {self.attribute}" * bool(self.attribute)
        return _GOALS.get(self.attack, f"the attack {self.attack}{about}")

    def __str__(self) -> str:
        return f"{self.goal}, given {_SEES[self.sees]}"

    @property
    def heading(self) -> Heading:
        return Heading(*_METRICS.get(self.metric, (self.metric.replace("_pct", " (%)"), ".1f")))

    def brief(self, figure: Interval) -> str:
        return f"{figure.value:.2f}" if self.metric == "auc" else f"{figure.value:.1f}%"

    def success(self, figure: Interval) -> str:
        if self.metric == "auc":
            return f"reaches an AUC of {with_ends(figure, '.2f')}"
        return f"succeeds in {with_ends(figure, '.1f', '%')} of tries"


def section(study: Study, choices: Choices) -> Section | None:
    if study.attacks.empty:
        return None
    rows = _successes(study.attacks)
    without_dp = (
        f"On {study.places[setting.place]}, with {setting}: {sentence}"
        for setting in study.settings
        if not choices and setting == setting.plain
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


def _successes(attacks: pd.DataFrame) -> pd.DataFrame:
    """Each attack has one measure of success: its AUC, or else its first metric."""
    ordered = attacks.sort_values("metric", key=lambda names: names != "auc", kind="stable")
    return attacks[
        attacks["metric"] == attacks["attack"].map(ordered.groupby("attack")["metric"].first())
    ]


def _figures(rows: pd.DataFrame, setting: Setting) -> dict[Attack, dict[Group, Interval]]:
    """Of all users, and of the groups that are known and not small."""
    found: dict[Attack, dict[Group, Interval]] = {}
    for row in rows_of(rows, setting).dropna(subset="value").to_dict("records"):
        group = _group(row)
        if group.group == ALL or not (row["small"] or group.member == NA):
            attack = Attack(*map(row.get, Attack._fields))
            found.setdefault(attack, {})[group] = Interval(*map(row.get, INTERVAL))
    return {attack: figures for attack, figures in found.items() if Group(ALL) in figures}


def _group(row: dict[str, Any]) -> Group:
    if row["group"] in (ALL, LOW, HIGH):
        return Group(row["group"])
    return Group.of(row["group_attribute"], row["member"])


def _answer(study: Study, setting: Setting) -> Iterator[str]:
    rows = _successes(study.attacks)
    before, found = _figures(rows, setting.baseline), _figures(rows, setting.plain)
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
    if setting.private and study.guarantee(setting).trust == "central":
        yield "The server holds the true rows, so whoever reads them learns as much as without DP."


def _most_exposed(attack: Attack, figures: dict[Group, Interval]) -> str:
    """The most exposed group that stands out from its own kind beyond chance."""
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
    return "No group stands out beyond chance." * bool(rivals)


def _strongest(study: Study, setting: Setting) -> dict[Attack, Interval]:
    """Each attack where it does best."""
    found = {} if study.attacks.empty else _figures(_successes(study.attacks), setting.plain)
    overall = {attack: figures[Group(ALL)] for attack, figures in found.items()}
    best = {attack.attack: attack for attack in sorted(overall, key=overall.__getitem__)}
    return {attack: figure for attack, figure in overall.items() if best[attack.attack] == attack}


def in_brief(study: Study, setting: Setting) -> list[str]:
    found = _strongest(study, setting)
    lines = [f"{opening(str(attack))}, {attack.success(one)}." for attack, one in found.items()]
    return lines + [AUC] * any(attack.metric == "auc" for attack in found) or [_NOT_RUN]


def in_a_line(study: Study, setting: Setting) -> str:
    found = _strongest(study, setting)
    each = (
        f"{attack.goal}: {'AUC ' * (attack.metric == 'auc')}{attack.brief(one)}"
        for attack, one in found.items()
    )
    scale = " An AUC of 0.5 is guessing." * any(attack.metric == "auc" for attack in found)
    return f"An attacker's success at {'; '.join(each)}.{scale}" if found else _NOT_RUN


def _figure(study: Study, rows: pd.DataFrame) -> Drawing:
    drawing = Drawing(
        "attacks",
        "Recall against each attack's success, with the attack's 95% interval. Up and left is "
        f"better. A line runs from no DP through a mechanism's ε.{study.caveat}",
    )
    rows = rows[(rows["group"] == ALL) & (rows["reranker"] == "none")].dropna(subset="value")
    rows = rows.assign(recall=[study.figure(one, "recall").value for one in settings_of(rows)])
    mechanisms = rows.loc[rows["mechanism"] != "none", "mechanism"].unique()
    colours = {"none": "#000000"} | dict(zip(mechanisms, cycle(COLOURS[:-1])))
    markers = dict(zip(study.models, cycle(MARKERS)))
    for keys, own in drawing.fitting(rows.groupby([*SPLIT, *Attack._fields], sort=False)):
        attack, where = Attack(*keys[2:]), f"{study.places[keys[:2]]}: " * (len(study.places) > 1)
        axes, figures = drawing.panel(where + opening(str(attack))), own[INTERVAL].to_numpy(float)
        for (model, mechanism), points in own.groupby(["model", "mechanism"], sort=False):
            points = points.sort_values("epsilon", ascending=False)
            x, low, high, y = points[[*INTERVAL, "recall"]].to_numpy(float).T
            colour = drawing.key(
                mechanism if mechanism != "none" else "no DP",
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
        if attack.metric == "auc":
            axes.axvline(0.5, **drawing.key("guessing", RULE))
            figures = np.vstack([figures, (0.5,) * 3])
        axes.set(xlabel=attack.heading.label, ylabel="Recall", xlim=view(*figures.T))
        axes.margins(y=0.12)
    for model in rows["model"].unique():
        drawing.key(model, {"color": "#737373", "marker": markers[model], "linestyle": ""})
    return drawing


def _listing(
    study: Study, name: str, title: str, rows: pd.DataFrame, keys: list[str]
) -> ReportTable:
    attacks = [Attack(*keys) for keys in rows[list(Attack._fields)].itertuples(index=False)]
    groups = [_group(row) for row in rows.to_dict("records")]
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


def _table(study: Study) -> ReportTable:
    rows = study.attacks[study.attacks["group"] == ALL]
    by_attack = rows.groupby([*SPLIT, *Attack._fields], sort=False).ngroup()
    rows = rows.loc[by_attack.sort_values(kind="stable").index]
    keys = [*SPLIT, "attack", "metric", *CELL[2:]]
    return _listing(study, "attack_success", "Every attack on every setting", rows, keys)


def _exposed(study: Study, rows: pd.DataFrame) -> ReportTable:
    rows = rows[(rows["group"] != ALL) & ~rows["small"] & (rows["member"] != NA)]
    rows = rows.dropna(subset="value")
    by_kind = rows.groupby([*CELL, *Attack._fields, "group_attribute"], sort=False)["value"]
    title = "Who stays exposed: of each kind of group, the one that each attack does best on"
    return _listing(study, "exposed", title, rows.loc[by_kind.idxmax()], [*CELL, "attack", "group"])
