"""Gather a study's runs into the files of `results/<study>/`."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from noisyrec.evaluation.summary import CELL, average_seeds
from noisyrec.report.spreadsheet import write_csv
from noisyrec.steps.task import Task

FORMAT_VERSION = 1
RUN = [*CELL, "seed"]


def run(
    task: Task, *, config: dict[str, Any], splits: list[dict[str, str]], runs: list[dict[str, Any]]
) -> None:
    curves = [_read(run, "train", "curve") for run in runs]
    per_seed = pd.concat([_read(run, "evaluate", "metrics") for run in runs], ignore_index=True)
    tables = {
        "summary": average_seeds(per_seed),
        "per_seed": per_seed,
        "datasets": pd.DataFrame(map(_describe_split, splits)).astype({"threshold": float}),
        "runs": pd.DataFrame(map(_describe_run, runs, curves)),
        "learning_curves": pd.concat(curves, ignore_index=True),
    }
    for name, table in tables.items():
        table.to_parquet(task.out / f"{name}.parquet")
        write_csv(table, task.out / f"{name}.csv")
    _write_per_user(runs, task.out / "per_user.parquet")
    record = {"format_version": FORMAT_VERSION, "config": config, **_provenance(splits, runs)}
    (task.out / "provenance.json").write_text(json.dumps(record, indent=2) + "\n")


def _read(run: dict[str, Any], step: str, name: str) -> pd.DataFrame:
    table = pd.read_parquet(Path(run["steps"][step]) / f"{name}.parquet")
    return table.assign(**{key: run[key] for key in RUN})[[*RUN, *table.columns]]


def _describe_split(split: dict[str, str]) -> dict[str, Any]:
    account = json.loads((Path(split["folder"]) / "account.json").read_text())
    return {"dataset": split["dataset"], "protocol": split["protocol"], **account}


def _describe_run(run: dict[str, Any], curve: pd.DataFrame) -> dict[str, Any]:
    steps, best = run["steps"], curve[curve["kept"]].iloc[0]
    return {
        **{key: run[key] for key in (*RUN, "fold")},
        "epochs": len(curve),
        "best_epoch": best["epoch"],
        "valid_recall": best["valid_recall"],
        "split": f"{steps['preprocess']}/split.parquet",
        "training_data": f"{steps['perturb']}/training_data.parquet",
        "recommendations": f"{steps['recommend']}/recommendations.parquet",
    }


def _write_per_user(runs: list[dict[str, Any]], path: Path) -> None:
    """A run at a time, so that memory does not grow with the grid."""

    def table(run: dict[str, Any]) -> pa.Table:
        users = _read(run, "evaluate", "per_user")
        return pa.Table.from_pandas(users, preserve_index=False).replace_schema_metadata()

    # Only a DP run has the columns that compare it with its baseline.
    widest = table(min(runs, key=lambda run: run["epsilon"])).schema.empty_table()
    with pq.ParquetWriter(path, widest.schema) as writer:
        for run in runs:
            writer.write_table(pa.concat_tables([widest, table(run)], promote_options="default"))


def _provenance(splits: list[dict[str, str]], runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Versions are those that computed the cached steps, which may be older than today's."""
    folders = sorted({folder for run in runs for folder in run["steps"].values()})
    recipes = {name: json.loads((Path(name) / "recipe.json").read_text()) for name in folders}
    versions: dict[str, set[str]] = {}
    for recipe in recipes.values():
        for package, version in recipe["versions"].items():
            versions.setdefault(package, set()).add(version)
    return {
        "checksums": {
            split["dataset"]: recipes[split["folder"]]["settings"]["expected_checksum"]
            for split in splits
        },
        "versions": {package: sorted(found) for package, found in sorted(versions.items())},
        "steps": folders,
    }
