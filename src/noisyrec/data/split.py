"""A stored split: every preprocessed row, and the part that it belongs to."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.data.index import Index, read_table
from noisyrec.data.matrix import from_pairs

# A `profile` row is one that a user is scored from, and that no model trains on.
PARTS = ("train", "valid", "test", "unused", "profile")
TRAIN, VALID, TEST, UNUSED, PROFILE = range(len(PARTS))


class Split:
    """Models see `index`: the users who take part, and all items."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "split.parquet"
        users = read_table(folder / "users.parquet")
        items = read_table(folder / "items.parquet")["item"].combine_chunks()
        self.takes_part = np.asarray(users["takes_part"])
        self.everyone = Index(users["user"].combine_chunks(), items)
        self.index = Index(self.everyone.users.filter(self.takes_part), items)
        # Over `index`: the users who are held out whole.
        self.is_new = np.asarray(users["is_new"])[self.takes_part]

    def _rows(self, parts: Sequence[str], *columns: str) -> list[np.ndarray]:
        wanted = pa.array(parts)
        return self.index.read_where(
            self._file, columns, lambda rows: pc.is_in(rows["part"], wanted)
        )

    def part(self, *names: str) -> csr_array:
        users, items = self._rows(names)
        return from_pairs(users, items, self.index.shape)

    def known(self) -> csr_array:
        """The true rows that users are scored from: training rows, and new users' profiles."""
        return self.part("train", "profile")

    def known_values(self) -> csr_array:
        """The same, with their ratings or counts."""
        users, items, values = self._rows(["train", "profile"], "value")
        return csr_array((values, (users, items)), shape=self.index.shape)

    @cached_property
    def all_rows(self) -> csr_array:
        """Over `everyone`."""
        return self.everyone.matrix(self._file)

    def training_data(self, folder: Path) -> csr_array:
        """The rows that a perturb step made of the `known` ones."""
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
    is_new = np.bincount(users, parts == PROFILE, len(takes_part)) > 0
    people = pa.table({"user": index.users, "takes_part": takes_part, "is_new": is_new})
    pq.write_table(people, folder / "users.parquet")
    pq.write_table(pa.table({"item": index.items}), folder / "items.parquet")
