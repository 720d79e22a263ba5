"""Comparing any two settings of a split on its users, which the summary cannot do."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.dataset as ds

from noisyrec.analysis.results.cell import Cell, cells_of
from noisyrec.analysis.results.group import HIGH, LOW, Group, groups_of
from noisyrec.analysis.statistics.differences import Population, Resampled
from noisyrec.analysis.statistics.summary import members_of
from noisyrec.data.groups import NA

Figures = dict[Group, Resampled]


class Comparisons:
    """Reads users' metrics on one split, so that any two of its settings can be subtracted."""

    def __init__(self, per_user: Path, summary: pd.DataFrame) -> None:
        """Open the table `per_user` for the one split whose rows `summary` has."""
        [self._file] = ds.dataset(per_user).get_fragments()
        self._file.ensure_complete_metadata()
        groups = summary.drop_duplicates(list(Group._fields))
        self._small = set(groups_of(groups[groups["small"]]))
        attributes = list(groups["attribute"].dropna().unique())
        renamed = {f"user_{name}" for name in attributes} - {*attributes}
        stored = renamed.intersection(self._file.physical_schema.names)
        columns = {
            f"user_{name}" if f"user_{name}" in stored else name: name for name in attributes
        }
        runs = self._runs(cells_of(summary[:1])[0], "seed", "popularity_group", *columns)
        users = runs[runs["seed"] == runs["seed"].iloc[0]]
        values = users[list(columns)].rename(columns=columns).astype("category")
        self._population, self._n_users = Population(members_of(users, values)), len(users)
        self.sizes = self._population.sizes
        # Every setting is compared with the same few.
        self._column = lru_cache(16)(self._read_column)

    def _runs(self, setting: Cell, *columns: str) -> pd.DataFrame:
        keys = (ds.field(key) == value for key, value in setting._asdict().items())
        # By expression, since a name with a dot would be taken for a path.
        wanted = {name: ds.field(name) for name in columns}
        return self._file.to_table(columns=wanted, filter=reduce(and_, keys)).to_pandas()

    def _read_column(self, setting: Cell, name: str) -> np.ndarray:
        """Return a metric as seeds x users. All runs of a split list the same users in order."""
        return self._runs(setting, name)[name].to_numpy(float).reshape(-1, self._n_users)

    def mean(self, setting: Cell, metric: str) -> Figures:
        return self._population.mean(self._column(setting, metric))

    def recall_change_pct(self, setting: Cell, base: Cell, name: str = "recall") -> Figures:
        """Return each group's change of mean recall from `base` to `setting`, in percent."""
        ratios = self._population.ratio(*(self._column(one, name) for one in (setting, base)))
        return {
            group: one.mapped(lambda ratio: 100 * (ratio - 1), -100)
            for group, one in ratios.items()
        }

    def mean_gap(self, setting: Cell) -> Resampled:
        columns = (self._column(setting, name) for name in ("arp", "profile_popularity"))
        ratios = self._population.ratio(*columns)
        return (ratios[Group(LOW)] - ratios[Group(HIGH)]).mapped(np.abs, 0)

    def by_kind(self, figures: Mapping[Group, Resampled]) -> Iterator[tuple[str, Figures]]:
        """Yield the figures by taste and by each attribute, where two sizeable groups have one."""
        kinds: dict[str | None, Figures] = {}
        for group, figure in figures.items():
            known = group.group in (LOW, HIGH) or group.member not in (None, NA)
            if known and group not in self._small and not np.isnan(figure.samples[0]):
                kinds.setdefault(group.attribute, {})[group] = figure
        return ((kind or "taste", found) for kind, found in kinds.items() if len(found) > 1)
