"""What happens to popularity bias? The measure is PopLift over all test users."""

from collections.abc import Iterator
from dataclasses import replace

from noisyrec.analysis.results.keys import HIGH, LOW, Cell, at, cells_of
from noisyrec.analysis.results.study import of
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import gap_change, judged, with_ends
from noisyrec.report.plots import against_epsilon
from noisyrec.report.section import Section
from noisyrec.report.table import metric_table

_LEVELS, _CHANGES = ["mean_poplift", "mean_gap"], ["delta_arp_pct", "delta_poplift_pct"]


def section(study: DecidedStudy) -> Section:
    terms = (
        "PopLift is how much more popular the recommended items are than a user's own: 0.5 is "
        "half as popular again. The gap is the distance between the PopLift of users with niche "
        "tastes and that of users with mainstream ones."
    )
    by_taste = metric_table(
        study,
        "table5_user_groups",
        "PopLift of the users with the least and the most popular profiles, and their gap",
        study.plain,
        ["poplift_U_low", "poplift_U_high", "gap"],
        note="Under DP, over the users whose list changes.",
    )
    by_taste, title = replace(by_taste, models_across=True), "Popularity bias over all test users"
    if study.private.empty:
        return Section(
            "popularity",
            "How large is the popularity bias?",
            terms,
            sentences=list(_ranges(study)),
            exhibits=[metric_table(study, "popularity", title, study.plain, _LEVELS)],
            more=[by_taste],
            finding="Popularity bias",
        )
    metrics = ["mean_poplift", "delta_mean_poplift", "mean_gap", "delta_mean_gap"]
    papers = "The relative change in ARP and in PopLift, over the users whose list changes."
    return Section(
        "popularity",
        "What happens to popularity bias?",
        terms,
        _answer,
        exhibits=[
            against_epsilon(
                study, "popularity", f"{title}.", study.with_baselines(study.private), _LEVELS
            ),
            metric_table(study, "popularity", title, study.plain, metrics),
        ],
        more=[
            against_epsilon(study, "figure2_popularity", papers, study.private, _CHANGES),
            by_taste,
        ],
        finding="Popularity bias",
    )


def _ranges(study: DecidedStudy) -> Iterator[str]:
    for place, name in study.places.items():
        rows = of(at(study.without_dp, place), "mean_poplift").dropna(subset="value")
        ordered = cells_of(rows.sort_values("value"))
        ends = [
            f"{with_ends(study.figure(one, 'mean_poplift'), '.2f')} for {study.display(one.model)}"
            for one in dict.fromkeys(ordered[:1] + ordered[-1:])
        ]
        if ends:
            verb = "runs from" if len(ends) > 1 else "is"
            yield f"On {name}, mean PopLift {verb} {' to '.join(ends)}."


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    def course(metric: str, *group: str) -> str:
        before, after = (study.figure(one, metric, *group) for one in (setting.baseline, setting))
        return f"from {before.value:z.2f} to {after.value:z.2f}"

    if (change := study.figure(setting, "delta_mean_poplift")).known:
        told = judged(change, "+.2f", rise="towards popular items", fall="away from popular items")
        yield f"Mean PopLift goes {course('mean_poplift')}, a change of {told}."
    if (change := study.figure(setting, "delta_mean_gap")).known:
        yield (
            f"It goes {course('mean_poplift', LOW)} for niche tastes, and "
            f"{course('mean_poplift', HIGH)} for mainstream ones. The gap goes "
            f"{course('mean_gap')}, a change of {gap_change(change)}."
        )
