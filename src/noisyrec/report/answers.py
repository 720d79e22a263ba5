"""The report's sentences, each computed from the results. One without data is not written."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.data.groups import NA
from noisyrec.evaluation.keys import CELL, HIGH, LOW
from noisyrec.report.group_tables import best_models, demographic
from noisyrec.report.labels import MEASURES, epsilon_label
from noisyrec.report.study import SPLIT, Study, main_metric, names, of
from noisyrec.report.table import measure_table

Sentences = Iterator[str]
_REMEDIES = {"EASE-debiased": "debiasing", "EASE-device": "debiasing and scoring on the device"}


class Scene:
    """One dataset and protocol under one mechanism, told for the model that does best there."""

    def __init__(self, study: Study, place: str, private: pd.DataFrame) -> None:
        self.private, first = private, private.iloc[0]
        self.strongest = private["epsilon"].min()
        hardest = private[private["epsilon"] == self.strongest]
        self.model = (
            of(private[private["model"].isin(hardest["model"])], "recall")
            .groupby("model", sort=False)["value"]
            .mean()
            .idxmax()
        )
        self.own = private[private["model"] == self.model]
        self.hardest = hardest[hardest["model"] == self.model]
        same = (study.summary[SPLIT] == first[SPLIT]).all(axis=1)
        self.all_lists = study.summary[same & (study.summary["model"] == self.model)]
        self.base = self.all_lists.query("mechanism == 'none' and reranker == 'none'")
        self.place, self.mechanism = place, first["mechanism"]
        self.opening = f"On {place}, with {self.model} under {self.mechanism}"
        self.at_strongest = f"{self.opening} at ε = {epsilon_label(self.strongest)}"

    def ends(self, metric: str) -> list[Any]:
        """The rows of the weakest and of the strongest privacy."""
        rows = of(self.own, metric).dropna(subset="value")
        return list(pd.concat([rows[:1], rows[1:][-1:]]).itertuples())


def places(study: Study, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    where = names(study.summary, *SPLIT)
    if study.summary["dataset"].nunique() == 1 < study.summary["protocol"].nunique():
        where = study.summary["dataset"] + ", " + where
    yield from rows.groupby(where, sort=False)


def scenes(study: Study) -> Iterator[Scene]:
    for place, rows in places(study, study.private):
        for _, private in rows.groupby("mechanism", sort=False):
            yield Scene(study, place, private)


def _value(rows: pd.DataFrame, metric: str, *group: str) -> float:
    found = of(rows, metric, *group)["value"]
    return found.iloc[0] if len(found) else np.nan


def _change(row: Any) -> str:
    interval = f" (95%: {row.ci_low:+.1f} to {row.ci_high:+.1f})" if pd.notna(row.ci_low) else ""
    return f"{row.value:+.1f}%{interval}"


def _at_ends(scene: Scene, metric: str) -> str:
    return " and by ".join(
        f"{_change(row)} at ε = {epsilon_label(row.epsilon)}" for row in scene.ends(metric)
    )


def affected(study: Study) -> Sentences:
    for scene in scenes(study):
        distances = of(scene.own, "jaccard").set_index("epsilon")["value"].fillna(0)
        found = " and for ".join(
            f"{row.value:.1f}% of users at ε = {epsilon_label(row.epsilon)} "
            f"(Jaccard distance {distances[row.epsilon]:.2f})"
            for row in scene.ends("impacted_pct")
        )
        floor = _value(scene.base, "floor_impacted_pct")
        if np.isnan(floor):
            context = "What retraining alone does was not measured: that takes two seeds."
        elif floor:
            distance = _value(scene.base, "floor_jaccard")
            context = f"Retraining without DP already changes it for {floor:.1f}% ({distance:.2f})."
        else:
            context = "Retraining this model without DP changes no list."
        yield f"{scene.opening}, the list changes for {found}. {context}"


def accuracy(study: Study) -> Sentences:
    for scene in scenes(study):
        if changes := _at_ends(scene, "delta_mean_recall_pct"):
            start = _value(scene.base, "recall")
            yield f"{scene.opening}, mean Recall changes from {start:.4f} by {changes}."
        rows = of(scene.private, "recall").query("epsilon == @scene.strongest")
        if len(rows) > 1:
            ranked = rows.sort_values("value", ascending=False, kind="stable")
            listed = ", ".join(f"{row.model} {row.value:.4f}" for row in ranked.itertuples())
            yield f"At ε = {epsilon_label(scene.strongest)} there, the models' Recall is: {listed}."
    if study.private.empty:
        for place, rows in places(study, study.without_dp):
            metric = main_metric(rows["protocol"].iloc[0])
            best = of(rows, metric).nlargest(1, "value").iloc[0]
            label = MEASURES[metric].label
            yield f"On {place}, {best['model']} has the highest {label}, {best['value']:.4f}."


def popularity(study: Study) -> Sentences:
    for scene in scenes(study):
        if changes := _at_ends(scene, "delta_arp_pct"):
            yield f"{scene.opening}, the popularity of what a user is shown changes by {changes}."


def who_pays(study: Study) -> Sentences:
    for scene in scenes(study):
        low, high, gap = (
            " to ".join(f"{_value(rows, *figure):.2f}" for rows in (scene.base, scene.hardest))
            for figure in (("poplift", LOW), ("poplift", HIGH), ("gap",))
        )
        if "nan" not in gap:
            yield (
                f"{scene.at_strongest}, PopLift goes from {low} for users with niche tastes, and "
                f"from {high} for those with mainstream tastes: the gap goes from {gap}."
            )
        rows = scene.hardest.dropna(subset=["member", "value"])
        rows = rows[
            (rows["metric"] == "delta_mean_recall_pct") & (rows["member"] != NA) & ~rows["small"]
        ]
        for attribute, groups in rows.groupby("attribute", sort=False):
            if len(groups) > 1:
                worst, *_, best = groups.sort_values("value").itertuples()
                verdict = (
                    "lie apart" if worst.ci_high < best.ci_low else "overlap, so this may be chance"
                )
                yield (
                    f"By {attribute}, mean Recall there changes by {_change(worst)} for "
                    f"{worst.member}, who fare worst, and by {_change(best)} for {best.member}, "
                    f"who fare best. The intervals {verdict}."
                )


def real_privacy(study: Study) -> Sentences:
    audit = study.table("audit")
    for (dataset, _, mechanism), rows in audit.groupby([*SPLIT, "mechanism"], sort=False):
        strongest = rows["epsilon"].min()
        found = rows[rows["epsilon"] == strongest].set_index("profile")["audited_epsilon"]
        # Each bound is wrong one time in 20, by a little.
        broken = found.max() > strongest + 0.1
        verdict = (
            "It leaks more than its ε says."
            if broken
            else "The attack found no more than ε allows."
        )
        yield (
            f"On {dataset}, {mechanism} at a nominal ε of {epsilon_label(strongest)} has a real ε "
            f"of at least {found['median']:.2f} for the median profile, {found['small']:.2f} for a "
            f"small one and {found['large']:.2f} for a large one. {verdict}"
        )


def mitigation(study: Study) -> Sentences:
    for scene in scenes(study):
        yield from _reranking(scene)
        hardest = of(scene.private, "recall").query("epsilon == @scene.strongest")
        recalls = hardest.set_index("model")["value"]
        remedies = [
            f"to {recalls[model]:.4f} with {remedy}"
            for model, remedy in _REMEDIES.items()
            if model in recalls
        ]
        if remedies and "EASE" in recalls:
            yield (
                f"On {scene.place}, under {scene.mechanism} at ε = "
                f"{epsilon_label(scene.strongest)}, EASE's Recall goes from {recalls['EASE']:.4f} "
                f"{', and '.join(remedies)}."
            )


def _reranking(scene: Scene) -> Sentences:
    rows = scene.all_lists.query("mechanism == @scene.mechanism and epsilon == @scene.strongest")
    cells = measure_table("", "", rows, ["recall", "gap"], CELL).data.dropna(subset="gap")
    plain, reranked = (cells[(cells["reranker"] == "none") == flag] for flag in (True, False))
    if plain.empty or reranked.empty or not plain["recall"].item():
        return
    gap, target = plain["gap"].item(), _value(scene.base, "gap")
    enough = reranked[reranked["gap"] <= target]
    best = reranked.loc[reranked["gap"].idxmin()]
    if gap <= target:
        verdict = f"the gap is no wider than its {target:.2f} without DP. It is narrowest with"
    elif enough.empty:
        verdict = f"no re-ranker brings the gap back to its {target:.2f} without DP. The nearest is"
    else:
        best = enough.loc[enough["recall"].idxmax()]
        verdict = f"the cheapest way back to the gap without DP, {target:.2f}, is"
    yield (
        f"{scene.at_strongest}, {verdict} {best['reranker']} at weight "
        f"{best['reranker_weight']:g}, which takes it from {gap:.2f} to {best['gap']:.2f} and "
        f"changes Recall by {100 * (best['recall'] / plain['recall'].item() - 1):+.1f}%."
    )


def served(study: Study) -> Sentences:
    for place, rows in places(study, demographic(study.without_dp)):
        rows = rows[rows["across"] != "gap"]
        if rows["attribute"].isna().all():
            continue
        metric = main_metric(rows["protocol"].iloc[0])
        winners = best_models(rows)
        model, others = winners["best"].iloc[0], winners[winners["differs"] != ""]
        groups = rows[(rows["model"] == model) & (rows["metric"] == metric) & ~rows["small"]]
        groups = groups[groups["member"].notna() & (groups["member"] != NA)].sort_values("value")
        if len(groups) > 1:
            worst, *_, best = groups.itertuples()
            yield (
                f"On {place}, without DP, {model}'s {MEASURES[metric].label} runs from "
                f"{worst.value:.4f} for {worst.group} to {best.value:.4f} for {best.group}."
            )
        if rows["model"].nunique() > 1:
            listed = ", ".join(f"{row.best} for {row.group}" for row in others.itertuples())
            rest = f"but another leads in some: {listed}" if listed else "and for every group"
            yield f"On {place}, {model} is the best model for all users together, {rest}."


def catalogue(study: Study) -> Sentences:
    for scene in scenes(study):
        coverage, tail = (
            " to ".join(f"{_value(rows, metric):.1%}" for rows in (scene.base, scene.hardest))
            for metric in ("coverage", "exposure_tail")
        )
        yield (
            f"{scene.at_strongest}, the share of items that anyone is shown goes from {coverage}, "
            f"and the tail's share of exposure from {tail}."
        )
