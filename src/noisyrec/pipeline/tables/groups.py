"""Each user's groups, on each of a study's splits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.user_groups import user_groups
from noisyrec.data.splits.split import Split
from noisyrec.pipeline.specs.results import SplitRecord


class Groups:
    def __init__(self, splits: Sequence[SplitRecord]) -> None:
        self._splits = {(split.dataset, split.protocol): split for split in splits}
        self._everyone = cache(self._read)

    def split(self, cell: Cell) -> SplitRecord:
        return self._splits[cell.place]

    def of(self, cell: Cell, users: pd.DataFrame) -> pd.DataFrame:
        """A categorical column per attribute, in the order of a per-user table."""
        everyone = self._everyone(*cell.place)
        return everyone.reindex(users["user"]).set_axis(users.index)

    def _read(self, dataset: str, protocol: str) -> pd.DataFrame:
        split = self._splits[dataset, protocol]
        return user_groups(Split(Path(split.folds[0])), split.attributes)
