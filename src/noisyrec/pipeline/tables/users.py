"""Each test user's groups and metrics, and the table `per_user` that holds them all."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.analysis.metrics.per_user import jaccard_distance
from noisyrec.analysis.results.keys import RUN, Cell, Place
from noisyrec.analysis.results.lists import read_ranks, read_top
from noisyrec.analysis.results.user_groups import user_groups
from noisyrec.data.splits.split import Split
from noisyrec.pipeline.specs.results import Aggregate, RunRecord
from noisyrec.pipeline.tables.stored import keyed, read


class Users:
    """Reads what a study's runs measured for each user."""

    def __init__(self, study: Aggregate) -> None:
        self.splits = {(split.dataset, split.protocol): split for split in study.splits}
        self._runs, self._everyone = study.runs, cache(self._groups_of_everyone)
        self._floors: dict[tuple[Cell, int], pd.DataFrame] = {}
        for cell, grouped in groupby(study.runs, attrgetter("cell")):
            if len(runs := list(grouped)) > 1 and cell == cell.baseline:
                floors = _retraining_floors(runs, study.config["lengths"])
                self._floors |= {(cell, seed): floor for seed, floor in floors.items()}

    def metrics(self, run: RunRecord) -> pd.DataFrame:
        """Return a row for each test user of the run."""
        return read(run.evaluation, "per_user").assign(**self._floors.get((run.cell, run.seed), {}))

    def groups(self, cell: Cell, users: pd.DataFrame) -> pd.DataFrame:
        """Return a categorical column for each attribute, in the order of a table of `metrics`."""
        return self._everyone(cell.place).reindex(users["user"]).set_axis(users.index)

    def _groups_of_everyone(self, place: Place) -> pd.DataFrame:
        split = self.splits[place]
        return user_groups(Split(Path(split.folds[0])), split.attributes)

    def write(self, path: Path) -> None:
        """Write `per_user` a run at a time, so that memory does not grow with the grid."""
        # Runs differ in their columns: by dataset, and by what they are compared with.
        kinds = {(run.cell.place, run.cell == run.cell.baseline): run for run in self._runs}
        taken = {*RUN, *(name for run in kinds.values() for name in self.metrics(run))}

        def table(run: RunRecord) -> pa.Table:
            users = self.metrics(run)
            groups = self.groups(run.cell, users).astype("str")
            groups = groups.rename(columns=lambda name: f"user_{name}" if name in taken else name)
            rows = pd.concat([users.pop("user"), groups, users], axis=1)
            rows = keyed(rows, RUN, [*run.cell, run.seed])
            return pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()

        empty = pa.unify_schemas([table(run).schema for run in kinds.values()]).empty_table()
        with pq.ParquetWriter(path, empty.schema) as writer:
            for run in self._runs:
                writer.write_table(pa.concat_tables([empty, table(run)], promote_options="default"))


def _retraining_floors(
    runs: Sequence[RunRecord], lengths: Sequence[int]
) -> dict[int, pd.DataFrame]:
    """Return, by seed, how far each user's list without DP lies from that of the next seed.

    This is not part of `evaluate`, so that a run's job does not depend on the study's other seeds.
    """
    index = Split(Path(runs[0].folds[0].split)).index
    names = ["floor_jaccard", *(f"floor_jaccard@{k}" for k in lengths[1:])]

    @lru_cache(2 * len(runs[0].folds))
    def lists(folder: str) -> list[csr_array]:
        return read_top(Path(folder), "test", index, lengths)

    def of_fold(own: str, other: str) -> pd.DataFrame:
        distances = map(jaccard_distance, lists(own), lists(other))
        tested = np.unique(read_ranks(Path(own), "test", index)[0])
        return pd.DataFrame(dict(zip(names, distances, strict=True))).iloc[tested]

    floors = {}
    for run, following in zip(runs, [*runs[1:], runs[0]], strict=True):
        pairs = zip(run.folds, following.folds, strict=True)
        folds = pd.concat(of_fold(own.lists, other.lists) for own, other in pairs)
        floors[run.seed] = folds.groupby(level=0).mean().reset_index(drop=True)
    return floors
