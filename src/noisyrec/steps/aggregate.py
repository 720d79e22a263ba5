"""Gather a study's runs into the files of `results/<study>/`."""

import json
from typing import Any

from noisyrec.report.spreadsheet import write_csv
from noisyrec.results import records
from noisyrec.results.cells import cell_tables, write_per_user
from noisyrec.steps.task import Task

FORMAT_VERSION = 1
Entries = list[dict[str, Any]]


def run(
    task: Task,
    *,
    config: dict[str, Any],
    notices: list[str],
    steps: list[str],
    splits: Entries,
    models: Entries,
    audits: Entries,
    runs: Entries,
) -> None:
    tables = records.trainings(runs) | {
        "datasets": records.datasets(splits, runs),
        "demographics": records.demographics(splits),
        "audit": records.audit(audits),
    }
    tables |= records.settings(models, tables["runs"])
    tables |= cell_tables(runs, tables["audit"], config["report"]["min_group_size"])
    for name, table in tables.items():
        table.to_parquet(task.out / f"{name}.parquet")
        write_csv(table, task.out / f"{name}.csv")
    write_per_user(runs, task.out / "per_user.parquet")
    record = {"format_version": FORMAT_VERSION, "config": config, "notices": notices}
    record |= records.provenance(splits, steps)
    (task.out / "provenance.json").write_text(json.dumps(record, indent=2) + "\n")
