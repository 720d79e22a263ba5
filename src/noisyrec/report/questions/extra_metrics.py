"""What do the metrics that the study's config adds show?"""

from collections.abc import Iterator
from functools import partial

from noisyrec.analysis.results.cell import CELL, Cell
from noisyrec.analysis.results.study import Study
from noisyrec.report.choice import Choices
from noisyrec.report.curves import by_model
from noisyrec.report.labels import measure, verdict, with_ends
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import measure_table, with_sizes


def section(study: Study, choices: Choices) -> Section | None:
    if not (names := study.config.get("metrics")):
        return None
    changes = [f"delta_mean_{name}" for name in names if len(study.without_dp) < len(study.summary)]
    note = f"A change is from the same model's plain list without DP. {study.basis}{study.caveat}"
    title, measures = "The study's extra metrics", [*names, *changes]
    exhibits: list[Exhibit] = [
        by_model(study, "extra_metrics", f"{title}.", study.with_baselines(study.private), names),
        measure_table("extra_metrics", title, note, study.summary, measures, CELL),
    ]
    by_group = measure_table(
        "extra_metrics_by_group",
        f"{title}, by group",
        note,
        study.summary,
        measures,
        [*CELL, "group"],
    )
    exhibits.append(with_sizes(by_group, study.summary))
    question = "What do the extra metrics show?"
    return Section("metrics", question, answer=partial(_answer, study), exhibits=exhibits)


def _answer(study: Study, setting: Cell) -> Iterator[str]:
    for name in study.config["metrics"]:
        if (change := study.figure(setting, f"delta_mean_{name}")).known:
            before, after = (study.figure(one, name).value for one in (setting.baseline, setting))
            yield (
                f"The mean of {measure(name).label} goes from {before:.4g} to {after:.4g}, a "
                f"change of {with_ends(change, '+.3g')}, {verdict(change, 'a rise', 'a fall')}."
            )
