"""Write a study's tables, its figures, its report and its decision."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl

from noisyrec.analysis.results.spreadsheet import write_csv
from noisyrec.analysis.results.study import Study
from noisyrec.report import page
from noisyrec.report.canvas import STYLE, Drawing
from noisyrec.report.choice import Choices
from noisyrec.report.markup import latex, markdown
from noisyrec.report.questions import (
    accuracy,
    affected,
    attacker,
    data,
    decision,
    extra_metrics,
    items_shown,
    mitigation,
    outlook,
    overview,
    popularity,
    privacy,
    provenance,
    served,
    who_pays,
)
from noisyrec.report.section import Exhibit
from noisyrec.report.table import lay_out

# In the page's order. A question that a study cannot answer returns no section.
QUESTIONS = (
    overview.section,
    accuracy.section,
    outlook.section,
    who_pays.section,
    attacker.section,
    privacy.section,
    popularity.section,
    affected.section,
    mitigation.section,
    extra_metrics.section,
    served.section,
    items_shown.section,
    data.section,
    provenance.section,
)


def write_report(results: Path, out: Path, published_as: Mapping[str, str]) -> None:
    study = Study(results, published_as)
    choices = Choices(study)
    for folder in ("tables", "figures"):
        (out / folder).mkdir()

    def written(exhibits: Sequence[Exhibit]) -> list[page.Shown]:
        return [_write(study, one, out) for one in exhibits if not one.empty]

    sections = []
    with mpl.rc_context(STYLE):
        for question in QUESTIONS:
            if section := question(study, choices):
                exhibits, more = written(section.exhibits), written(section.more)
                sections.append(page.section(section, choices, exhibits, more))
    (out / "report.html").write_text(page.render(study, choices, sections), encoding="utf-8")
    lines = decision.in_plain_lines(study, choices)
    (out / "decision.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write(study: Study, exhibit: Exhibit, out: Path) -> page.Shown:
    if isinstance(exhibit, Drawing):
        return page.figure(exhibit, exhibit.save(out / "figures"))
    file, sheet = out / "tables" / exhibit.name, lay_out(exhibit, study.display)
    write_csv(exhibit.unrounded(), file.with_suffix(".csv"))
    file.with_suffix(".md").write_text(markdown(exhibit, sheet), encoding="utf-8")
    file.with_suffix(".tex").write_text(latex(exhibit, sheet), encoding="utf-8")
    return page.table(exhibit, sheet)
