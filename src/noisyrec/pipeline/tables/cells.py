"""The tables that are computed from users' metrics, a cell of the grid at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from noisyrec.analysis.metrics import providers
from noisyrec.analysis.results.cell import CELL, RUN
from noisyrec.analysis.results.group import ALL
from noisyrec.analysis.statistics import significance
from noisyrec.analysis.statistics.jackknife import Samples, Tally
from noisyrec.analysis.statistics.summary import by_seed, summarise
from noisyrec.pipeline.specs.results import Aggregate, RunRecord
from noisyrec.pipeline.tables.groups import Groups
from noisyrec.pipeline.tables.stored import joined, keyed, read
from noisyrec.privacy.guarantees.setting import NO_MECHANISM

AUDITED = ["dataset", "protocol", "mechanism", "epsilon"]


def cell_tables(
    study: Aggregate, all_groups: Groups, audit: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    parts, min_group_size = defaultdict(list), study.config["report"]["min_group_size"]
    metrics = study.config["metrics"]
    median = audit[audit["profile"] == "median"].set_index(AUDITED).to_dict("index")
    for cell, runs in groupby(study.runs, attrgetter("cell")):
        folders = {run.seed: run.evaluation for run in runs}
        users = {seed: read(folder, "per_user") for seed, folder in folders.items()}
        groups = all_groups.of(cell, users[next(reversed(users))])
        spreads = [read(folder, "spread") for folder in folders.values()]
        private = cell.mechanism != NO_MECHANISM
        summary, per_seed = summarise(users, spreads, groups, min_group_size, private, metrics)
        found = {"summary": summary, "per_seed": per_seed}
        found["summary"] = _with_validation_users(summary, folders.values())
        if audited := median.get(attrgetter(*AUDITED)(cell)):
            found["summary"] = _with_audit(found["summary"], audited)
        found["significance"] = significance.tests_of(
            by_seed(list(users.values())), groups, metrics
        )
        attributes = all_groups.split(cell).attributes
        if attributes and "provider" in (items := read(attributes, "providers")):
            exposures = [read(folder, "exposure") for folder in folders.values()]
            found["providers"] = providers.by_provider(items["provider"], exposures)
        for name, table in found.items():
            parts[name].append(keyed(table, cell, CELL))
    tests = joined(parts["significance"], [*CELL, *significance.COLUMNS])
    by_family = tests.groupby(significance.FAMILY)["p_value"]
    return {
        "summary": joined(parts["summary"], CELL),
        "per_seed": joined(parts["per_seed"], CELL),
        "significance": tests.assign(p_holm=by_family.transform(significance.holm)),
        "providers": joined(parts["providers"], [*CELL, *providers.COLUMNS]),
    }


def _with_validation_users(summary: pd.DataFrame, folders: Iterable[str]) -> pd.DataFrame:
    """Where they are other people than the test users, their recall is one more row."""
    recalls = np.stack([read(folder, "validation_users")["valid_recall"] for folder in folders])
    if not recalls.size:
        return summary
    tally, layout = Tally(np.ones((1, recalls.shape[1]), bool)), Samples(len(recalls))
    samples = layout.over_seeds(tally.mean(recalls))
    value, margin = samples[0, 0], layout.margin(samples, tally.filled_blocks)[0]
    low, high = np.clip([value - margin, value + margin], 0, 1)
    return _with_row(
        summary,
        metric="valid_recall",
        value=value,
        ci_low=low,
        ci_high=high,
        users=recalls.shape[1],
    )


def _with_row(summary: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    row = summary[summary["group"] == ALL].iloc[[0]].assign(**columns)
    return pd.concat([summary, row], ignore_index=True)


def _with_audit(summary: pd.DataFrame, audited: Mapping[str, Any]) -> pd.DataFrame:
    """The audited epsilon is the lower end of its own interval."""
    low, high = audited["audited_epsilon"], audited["audited_epsilon_high"]
    return _with_row(summary, metric="audited_epsilon", value=low, ci_low=low, ci_high=high)


def write_per_user(runs: Sequence[RunRecord], all_groups: Groups, path: Path) -> None:
    """A run at a time, so that memory does not grow with the grid."""
    schemas = [pq.read_schema(Path(run.evaluation) / "per_user.parquet") for run in runs]
    taken = {*RUN, *(name for schema in schemas for name in schema.names)}

    def table(run: RunRecord) -> pa.Table:
        users = read(run.evaluation, "per_user")
        groups = all_groups.of(run.cell, users).astype("str")
        groups = groups.rename(columns=lambda name: f"user_{name}" if name in taken else name)
        rows = keyed(
            pd.concat([users.pop("user"), groups, users], axis=1), run.cell, CELL, seed=run.seed
        )
        return pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()

    # Runs differ in their columns: by dataset, and by what they are compared with.
    kinds = {
        (*run.cell.place, *schema.names): run for run, schema in zip(runs, schemas, strict=True)
    }
    widest = pa.unify_schemas([table(run).schema for run in kinds.values()]).empty_table()
    with pq.ParquetWriter(path, widest.schema) as writer:
        for run in runs:
            writer.write_table(pa.concat_tables([widest, table(run)], promote_options="default"))
