"""Write a study's tables, its figures, its report and its decision."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import pandas as pd

from noisyrec.analysis.results.spreadsheet import write_csv
from noisyrec.analysis.results.study import Study
from noisyrec.report import page, terminal
from noisyrec.report.canvas import STYLE, Drawing
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.markup import latex, markdown
from noisyrec.report.questions import (
    accuracy,
    affected,
    attacker,
    data,
    extra_metrics,
    items_shown,
    mechanisms,
    mitigation,
    outlook,
    overview,
    popularity,
    privacy,
    provenance,
    served,
    studied,
    who_pays,
)
from noisyrec.report.section import Exhibit
from noisyrec.report.table import lay_out

# In the page's order. A question that a study cannot answer returns no section.
QUESTIONS = (
    overview.section,
    accuracy.section,
    mechanisms.section,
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
    """Read the tables in `results`, and write all that a person reads into `out`."""
    study = DecidedStudy(results, published_as)
    for folder in ("tables", "figures"):
        (out / folder).mkdir()

    def written(exhibits: Sequence[Exhibit]) -> list[page.Shown]:
        return [_write(study, one, out) for one in exhibits if not one.empty]

    sections, shown = [], []
    with mpl.rc_context(STYLE):
        for question in QUESTIONS:
            if section := question(study):
                exhibits, more = written(section.exhibits), written(section.more)
                sections.append(section)
                shown.append(page.section(section, study, exhibits, more))
    html = page.render(study, sections, shown)
    (out / "report.html").write_text(html, encoding="utf-8")
    lines = terminal.plain_lines(study, sections)
    (out / "decision.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write(study: Study, exhibit: Exhibit, out: Path) -> page.Shown:
    if isinstance(exhibit, Drawing):
        return page.figure(exhibit, exhibit.save(out / "figures", studied.data_line(study)))
    file, sheet = out / "tables" / exhibit.name, lay_out(exhibit, study.display)
    write_csv(_with_simulated(study, exhibit.unrounded()), file.with_suffix(".csv"))
    file.with_suffix(".md").write_text(markdown(exhibit, sheet), encoding="utf-8")
    file.with_suffix(".tex").write_text(latex(exhibit, sheet), encoding="utf-8")
    return page.table(exhibit, sheet)


def _with_simulated(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Mark the rows of a forecast, so that nobody takes them for measured ones."""
    forecasts = {one.mechanism for one, given in study.guarantees.items() if given.more_users > 1}
    if not forecasts or "mechanism" not in rows or "simulated" in rows:
        return rows
    return rows.assign(simulated=rows.filter(["mechanism", "other"]).isin(forecasts).any(axis=1))
