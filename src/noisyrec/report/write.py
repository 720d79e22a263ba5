"""Write a study's tables, its figures, its report and its decision."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl

from noisyrec.analysis.results.spreadsheet import write_csv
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
from noisyrec.report.table import ReportTable, Sheet, lay_out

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
    sheets: dict[str, Sheet] = {}
    with mpl.rc_context(STYLE):
        sections = [section for question in QUESTIONS if (section := question(study))]
        for exhibit in (one for section in sections for one in (*section.exhibits, *section.more)):
            if exhibit.empty:
                continue
            if isinstance(exhibit, Drawing):
                exhibit.save(out / "figures", studied.data_line(study))
            else:
                sheets[exhibit.name] = _write_table(study, exhibit, out / "tables")
    html = page.render(study, sections, sheets)
    (out / "report.html").write_text(html, encoding="utf-8")
    lines = terminal.plain_lines(study, sections)
    (out / "decision.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write_table(study: DecidedStudy, table: ReportTable, folder: Path) -> Sheet:
    sheet = lay_out(table, study.display)
    rows = table.unrounded()
    # A forecast's rows are marked, so that nobody takes them for measured ones.
    if study.forecasts and "mechanism" in rows and "simulated" not in rows:
        rows["simulated"] = rows.filter(["mechanism", "other"]).isin(study.forecasts).any(axis=1)
    write_csv(rows, folder / f"{table.name}.csv")
    (folder / f"{table.name}.md").write_text(markdown(table, sheet), encoding="utf-8")
    (folder / f"{table.name}.tex").write_text(latex(table, sheet), encoding="utf-8")
    return sheet
