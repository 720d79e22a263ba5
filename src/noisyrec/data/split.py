"""A stored split: every preprocessed row, and the part that it belongs to."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.data.index import Index, read_table
from noisyrec.data.matrix import from_pairs

PARTS = ("train", "valid", "test", "unused")
TRAIN, VALID, TEST, UNUSED = range(len(PARTS))


class Split:
    """Models see `index`: the users who take part, and all items."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "split.parquet"
        users = read_table(folder / "users.parquet")
        items = read_table(folder / "items.parquet")["item"].combine_chunks()
        self.takes_part = np.asarray(users["takes_part"])
        self.everyone = Index(users["user"].combine_chunks(), items)
        self.index = Index(self.everyone.users.filter(self.takes_part), items)

    def _rows(self, name: str, *columns: str) -> list[np.ndarray]:
        return self.index.read_where(self._file, columns, lambda rows: pc.equal(rows["part"], name))

    def part(self, name: str) -> csr_array:
        users, items = self._rows(name)
        return from_pairs(users, items, self.index.shape)

    def training_values(self) -> csr_array:
        """The true training rows, with their ratings or counts."""
        users, items, values = self._rows("train", "value")
        return csr_array((values, (users, items)), shape=self.index.shape)

    @cached_property
    def all_rows(self) -> csr_array:
        """Over `everyone`."""
        return self.everyone.matrix(self._file)

    def training_data(self, folder: Path) -> csr_array:
        """The rows that a perturb step made of this split."""
        return self.index.matrix(folder / "training_data.parquet")


def write_split(
    folder: Path,
    index: Index,
    users: np.ndarray,
    items: np.ndarray,
    parts: np.ndarray,
    values: np.ndarray,
) -> None:
    names = pa.array(PARTS).take(parts)
    index.write(folder / "split.parquet", users, items, part=names, value=values)
    takes_part = np.bincount(users, parts != UNUSED) > 0
    people = pa.table({"user": index.users, "takes_part": takes_part})
    pq.write_table(people, folder / "users.parquet")
    pq.write_table(pa.table({"item": index.items}), folder / "items.parquet")
