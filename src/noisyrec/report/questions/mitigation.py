"""Which mitigation helps? Re-ranking is judged by the mean gap and by mean recall."""

from collections.abc import Iterator
from itertools import cycle, product

import numpy as np
import pandas as pd

from noisyrec.analysis.results.keys import ALL, CELL, Cell, Group
from noisyrec.analysis.results.study import BY_EPSILON
from noisyrec.report.canvas import RULE, Drawing, looks, view
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import gain_or_loss, gap_change, privacy_label
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import metric_table

_REMEDIES = {
    "EASE-debiased": "Correcting for the noise",
    "EASE-device": "Correcting for the noise and scoring on the user's device",
}
_ON_VALIDATION = ("validation", "valid_gap", "valid_recall")
_ON_TEST = ("test", "mean_gap", "recall")
# Re-rankers take turns above and below their lines, so that nearby points' labels stay apart.
LABEL_SIDES = [((-3, 4), "right"), ((3, -9), "left")]
_PLAIN = {"color": "#000000", "marker": "*", "markersize": 9, "linestyle": ""}


def section(study: DecidedStudy) -> Section | None:
    exhibits: list[Exhibit] = []
    terms, sentences = "", list(_remedies(study))
    if len(study.plain) < len(study.summary):
        table = metric_table(
            study,
            "reranking",
            "What re-ranking costs in recall, and does to popularity bias",
            study.summary,
            ["recall", "poplift_U_low", "poplift_U_high", "gap", "coverage", "mean_gap"],
            CELL,
            "The mean gap is over all test users. Under DP, PopLift and the other gap are over "
            "those whose list changes.",
        )
        exhibits = [_trade_off(study, study.defaults_first(table.data)), table]
        terms = (
            "A re-ranker reorders a model's best items to give less popular ones a place; its "
            "weight says how hard it tries. Coverage is the share of items that anyone is shown."
        )
    if not (exhibits or sentences):
        return None
    title = "Which mitigation helps?"
    return Section("mitigation", title, terms, _answer, sentences, exhibits, finding="Mitigation")


def _recall_change(study: DecidedStudy, setting: Cell, base: Cell) -> str:
    changes = study.comparisons[base.place].recall_change_pct(setting, base)
    return gain_or_loss(changes[Group(ALL)].interval)


def _remedies(study: DecidedStudy) -> Iterator[str]:
    """Yield what each corrected EASE gains over the plain one, at its smallest epsilon."""
    for (place, name), (model, remedy) in product(study.places.items(), _REMEDIES.items()):
        bases = {
            one: one._replace(model="EASE")
            for one in study.settings
            if (one.place, one.model) == (place, model) and one.private and one == one.plain
        }
        if known := [one for one, base in bases.items() if study.figure(base, "recall").value > 0]:
            setting = min(known, key=lambda one: one.epsilon)
            yield (
                f"{remedy} ({study.display(model)}) changes {study.display('EASE')}'s recall on "
                f"{name}, under {study.shown(setting).privacy}, by "
                f"{_recall_change(study, setting, bases[setting])}."
            )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    def value(of: Cell, metric: str) -> float:
        return study.figure(of, metric).value

    if not setting.private:
        return
    plain, base = setting.plain, setting.baseline
    reranked = [one for one in study.settings if one.plain == plain != one]
    unchanged = {
        one: notice.text
        for one in reranked
        for notice in study.notices
        if notice.reranker and notice.is_about(one)
    }
    yield from unchanged.values()
    reranked = [one for one in reranked if one not in unchanged]
    if not reranked or np.isnan(value(plain, "mean_gap")) or not value(plain, "recall"):
        return
    validated = all(study.figure(one, "valid_gap").known for one in (base, plain, *reranked))
    rows, gap, recall = _ON_VALIDATION if validated else _ON_TEST
    if enough := [
        one for one in reranked if value(one, gap) <= value(base, gap) < value(plain, gap)
    ]:
        best = max(enough, key=lambda one: value(one, recall))
        role = "the cheapest way back to the gap without DP"
    else:
        best = min(reranked, key=lambda one: value(one, gap))
        role = "the re-ranker with the narrowest gap"
    comparisons = study.comparisons[setting.place]
    change = (comparisons.mean_gap(best) - comparisons.mean_gap(plain)).interval
    without_dp, before, after = (value(one, "mean_gap") for one in (base, plain, best))
    yield (
        f"Judged on the {rows} rows, {role} is {study.display(best.reranker)} at weight "
        f"{best.reranker_weight:g}. On the test rows it takes the gap from {before:.2f} to "
        f"{after:.2f}, against {without_dp:.2f} without DP. That is a change of "
        f"{gap_change(change)}. Recall changes by {_recall_change(study, best, plain)}."
    )


def _trade_off(study: DecidedStudy, cells: pd.DataFrame) -> Drawing:
    drawing = Drawing(
        "reranking",
        "Recall against the mean gap between niche and mainstream users, from the plain list "
        "through each re-ranker's weights. Bars are the gap's 95% intervals, cut at the frame.",
    )
    styles = looks(cells.loc[cells["reranker"] != "none", "reranker"].unique())
    columns = ["mean_gap", "mean_gap_ci_low", "mean_gap_ci_high"]
    for keys, own in drawing.fitting(cells.groupby(BY_EPSILON, sort=False)):
        plain = Cell(*keys)
        shown = study.shown(plain)
        title = f"{shown.model}, {privacy_label(shown.mechanism, shown.epsilon)}"
        axes = drawing.panel(study.titled(plain.place, title))
        target = study.figure(plain.baseline, "mean_gap").value
        axes.axhline(target, **drawing.key("gap without DP", RULE))
        for (reranker, look), (offset, align) in zip(styles.items(), cycle(LABEL_SIDES)):
            points = own[own["reranker"].isin(["none", reranker])]
            x, y, low, high = points[["recall", *columns]].to_numpy(float).T
            axes.vlines(x, low, high, color=look["color"], alpha=0.25)
            axes.plot(x, y, **drawing.key(study.display(reranker), look))
            for weight, *place in zip(points["reranker_weight"][1:], x[1:], y[1:], strict=True):
                # Beside the plain list there is no room for a label.
                if abs(place[0] - x[0]) > 0.08 * np.ptp(own["recall"]):
                    text = {"fontsize": 7, "color": look["color"], "textcoords": "offset points"}
                    axes.annotate(f"{weight:g}", tuple(place), offset, ha=align, **text)
        axes.plot(x[0], y[0], **drawing.key("plain list", _PLAIN))
        axes.set(
            xlabel="Recall", ylabel="Mean gap", ylim=view(own[columns].to_numpy(float), target)
        )
        axes.locator_params(axis="x", nbins=3)
        axes.margins(x=0.12)
        axes.grid(axis="y")
    return drawing
