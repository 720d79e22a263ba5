"""Gather a study's runs into the files of `results/<study>/`."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from noisyrec.analysis.decision.curves import forecast_table
from noisyrec.analysis.decision.option_tables import decision_tables
from noisyrec.analysis.decision.rule import as_table
from noisyrec.analysis.decision.search_steps import search_table
from noisyrec.analysis.results.keys import Notice
from noisyrec.analysis.results.results import FORMAT_VERSION
from noisyrec.analysis.results.spreadsheet import write_csv
from noisyrec.analysis.results.study import Study
from noisyrec.pipeline.specs.results import Aggregate
from noisyrec.pipeline.steps.task import Task
from noisyrec.pipeline.tables import records
from noisyrec.pipeline.tables.cells import cell_tables
from noisyrec.pipeline.tables.privacy import attacks_table, audit_table, privacy_table
from noisyrec.pipeline.tables.users import Users

log = logging.getLogger(__name__)

NOTICES_SHOWN = 5


def run(task: Task, spec: Aggregate) -> None:
    users = Users(spec)
    tables = records.trainings(spec.runs) | {
        "datasets": records.datasets(spec),
        "demographics": records.demographics(spec.splits),
        "audit": audit_table(spec),
    }
    tables["privacy"], of_privacy = privacy_table(spec, tables["datasets"])
    tables["attacks"], of_attacks = attacks_table(spec)
    tables |= records.settings(spec, tables["runs"])
    forecasts = set(tables["privacy"].query("more_users > 1")["mechanism"])
    tables |= cell_tables(spec, users, tables["audit"], forecasts)
    notices = dict.fromkeys([*spec.notices, *of_privacy, *of_attacks, *records.notices(spec)])
    tables["notices"] = as_table(map(asdict, notices), [key.name for key in fields(Notice)])
    _write(tables, task.out)
    users.write(task.out / "per_user.parquet")

    texts, planned = list(dict.fromkeys(map(str, notices))), set(map(str, spec.notices))
    _warn([text for text in texts if text not in planned])
    record = {"format_version": FORMAT_VERSION, "config": spec.config, "notices": texts}
    record |= records.provenance(spec.splits, spec.steps)
    (task.out / "provenance.json").write_text(json.dumps(record, indent=2) + "\n")
    study = Study(task.out)
    outlook = {"forecast": forecast_table(study), "search": search_table(study, spec.searches)}
    _write(decision_tables(study) | outlook, task.out)


def _write(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")
        write_csv(table, folder / f"{name}.csv")


def _warn(texts: list[str]) -> None:
    for text in texts[:NOTICES_SHOWN]:
        log.warning(text)
    if more := texts[NOTICES_SHOWN:]:
        log.warning(f"The report has {len(more)} more notices.")
