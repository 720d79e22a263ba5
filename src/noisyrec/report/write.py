"""Write a study's tables, its figures and its report."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import matplotlib as mpl

from noisyrec.report.canvas import STYLE
from noisyrec.report.epsilon_figures import epsilon_figures
from noisyrec.report.further_figures import further_figures
from noisyrec.report.further_tables import further_tables
from noisyrec.report.group_figures import group_figures
from noisyrec.report.group_tables import group_tables
from noisyrec.report.markup import latex, markdown
from noisyrec.report.page import report
from noisyrec.report.privacy_tables import privacy_tables
from noisyrec.report.spreadsheet import write_csv
from noisyrec.report.study import Study


def write_report(results: Path, out: Path, published_as: Mapping[str, str]) -> None:
    study = Study(results)
    table_folder, figure_folder = out / "tables", out / "figures"
    table_folder.mkdir()
    figure_folder.mkdir()
    tables = {}
    for table in chain(
        privacy_tables(study, dict(published_as)), group_tables(study), further_tables(study)
    ):
        tables[table.name], file = table, table_folder / table.name
        write_csv(table.unrounded(), file.with_suffix(".csv"))
        file.with_suffix(".md").write_text(markdown(table), encoding="utf-8")
        file.with_suffix(".tex").write_text(latex(table), encoding="utf-8")
    captions = {}
    with mpl.rc_context(STYLE):
        for drawing in chain(epsilon_figures(study), group_figures(study), further_figures(study)):
            drawing.save(figure_folder)
            captions[drawing.name] = drawing.caption
    page = report(study, tables, captions, figure_folder)
    (out / "report.html").write_text(page, encoding="utf-8")
