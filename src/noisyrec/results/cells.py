"""The tables that are computed from users' metrics, a cell of the grid at a time."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from noisyrec.evaluation import providers, significance
from noisyrec.evaluation.keys import ALL, CELL, RUN
from noisyrec.evaluation.summary import by_seed, summarise
from noisyrec.results.stored import joined, keyed, read

Entry = Mapping[str, Any]
AUDITED = ["dataset", "protocol", "mechanism", "epsilon"]


def cell_tables(
    runs: Sequence[Entry], audit: pd.DataFrame, min_group_size: int
) -> dict[str, pd.DataFrame]:
    """`runs` has each cell's seeds in a row."""
    parts = defaultdict(list)
    median = audit[audit["profile"] == "median"].set_index(AUDITED).to_dict("index")
    for _, seeds in groupby(runs, itemgetter(*CELL)):
        folders = {(cell := run)["seed"]: run["evaluate"] for run in seeds}
        users = {seed: read(folder, "per_user") for seed, folder in folders.items()}
        groups = _groups(cell, users[cell["seed"]])
        spreads = [read(folder, "spread") for folder in folders.values()]
        private = math.isfinite(cell["epsilon"])
        summary, per_seed = summarise(users, spreads, groups, min_group_size, private)
        found = {"summary": summary, "per_seed": per_seed}
        if audited := median.get(itemgetter(*AUDITED)(cell)):
            found["summary"] = _with_audit(found["summary"], audited)
        found["significance"] = significance.tests_of(by_seed(list(users.values())), groups)
        if cell["attributes"] and "provider" in (items := read(cell["attributes"], "providers")):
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


def _groups(run: Entry, users: pd.DataFrame) -> pd.DataFrame:
    if not run["attributes"]:
        return users[[]]
    return read(run["attributes"], "groups").loc[users["user"]].set_axis(users.index)


def _with_audit(summary: pd.DataFrame, audited: Entry) -> pd.DataFrame:
    """The audited epsilon is the lower end of its own interval."""
    row = (
        summary[summary["group"] == ALL]
        .iloc[[0]]
        .assign(
            metric="audited_epsilon",
            value=audited["audited_epsilon"],
            ci_low=audited["audited_epsilon"],
            ci_high=audited["audited_epsilon_high"],
        )
    )
    return pd.concat([summary, row], ignore_index=True)


def write_per_user(runs: Sequence[Entry], path: Path) -> None:
    """A run at a time, so that memory does not grow with the grid."""
    schemas = [pq.read_schema(Path(run["evaluate"]) / "per_user.parquet") for run in runs]
    taken = {*RUN, *(name for schema in schemas for name in schema.names)}

    def table(run: Entry) -> pa.Table:
        users = read(run["evaluate"], "per_user")
        groups = _groups(run, users).astype("str")
        groups = groups.rename(columns=lambda name: f"user_{name}" if name in taken else name)
        rows = keyed(pd.concat([users.pop("user"), groups, users], axis=1), run, RUN)
        return pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()

    # Runs differ in their columns: by dataset, and by what they are compared with.
    kinds = {
        (run["attributes"], *schema.names): run for run, schema in zip(runs, schemas, strict=True)
    }
    widest = pa.unify_schemas([table(run).schema for run in kinds.values()]).empty_table()
    with pq.ParquetWriter(path, widest.schema) as writer:
        for run in runs:
            writer.write_table(pa.concat_tables([widest, table(run)], promote_options="default"))
