"""Gather a study's runs into the files of `results/<study>/`."""

import json
import logging

from noisyrec.report.spreadsheet import write_csv
from noisyrec.results import records
from noisyrec.results.attacks import attacks_table
from noisyrec.results.cells import cell_tables, write_per_user
from noisyrec.results.format import FORMAT_VERSION
from noisyrec.results.groups import Groups
from noisyrec.results.privacy import privacy_table
from noisyrec.specs.results import Aggregate
from noisyrec.steps.task import Task

log = logging.getLogger(__name__)


def run(task: Task, spec: Aggregate) -> None:
    groups = Groups(spec.splits)
    tables = records.trainings(spec.runs) | {
        "datasets": records.datasets(spec.splits, spec.runs, spec.config["k"]),
        "demographics": records.demographics(spec.splits),
        "audit": records.audit(spec.audits),
    }
    tables["privacy"], notices = privacy_table(spec)
    tables["attacks"], unmeasured = attacks_table(
        spec.attacks, spec.config["report"]["min_group_size"]
    )
    tables |= records.settings(spec, tables["runs"])
    tables |= cell_tables(spec, groups, tables["audit"])
    for name, table in tables.items():
        table.to_parquet(task.out / f"{name}.parquet")
        write_csv(table, task.out / f"{name}.csv")
    write_per_user(spec.runs, groups, task.out / "per_user.parquet")
    notices += [*unmeasured, *records.notices(spec)]
    found = [notice for notice in dict.fromkeys(notices) if notice not in spec.notices]
    for notice in found:
        log.warning(notice)
    record = {"format_version": FORMAT_VERSION, "config": spec.config}
    record |= {"notices": [*spec.notices, *found], **records.provenance(spec.splits, spec.steps)}
    (task.out / "provenance.json").write_text(json.dumps(record, indent=2) + "\n")
