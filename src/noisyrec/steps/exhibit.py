"""Draw a study's tables and figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.report.figures import write_figures
from noisyrec.report.markup import latex, markdown
from noisyrec.report.spreadsheet import write_csv
from noisyrec.report.tables import study_tables
from noisyrec.steps.task import Task


def run(task: Task, *, results: str, config: dict[str, Any], published_as: dict[str, str]) -> None:
    summary = pd.read_parquet(Path(results) / "summary.parquet")
    datasets = pd.read_parquet(Path(results) / "datasets.parquet")
    tables, figures = task.out / "tables", task.out / "figures"
    tables.mkdir()
    figures.mkdir()
    for table in study_tables(summary, datasets, config, published_as):
        write_csv(table.data[[*table.keys, *table.columns]], tables / f"{table.name}.csv")
        (tables / f"{table.name}.md").write_text(markdown(table), encoding="utf-8")
        (tables / f"{table.name}.tex").write_text(latex(table), encoding="utf-8")
    write_figures(summary, figures)
