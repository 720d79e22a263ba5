"""A stored split: every preprocessed row, and the part that it belongs to."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.data.index import Index, read_numbers, read_table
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

    @cached_property
    def _stored(self) -> list[np.ndarray]:
        """Each row's user, over `everyone`, its item and its part."""
        ids = {"user": self.everyone.users, "item": self.everyone.items}
        users, items, parts = read_numbers(self._file, ids | {"part": pa.array(PARTS)})
        return [users, items, parts.astype(np.int8)]

    def _rows(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The users and items of those parts, and which of the stored rows they are."""
        users, items, parts = self._stored
        chosen = np.isin(PARTS, names)[parts]
        numbers = np.cumsum(self.takes_part, dtype=np.int32) - 1
        return numbers[users[chosen]], items[chosen], chosen

    def part(self, *names: str) -> csr_array:
        users, items, _ = self._rows(names)
        return from_pairs(users, items, self.index.shape)

    def known(self) -> csr_array:
        """The true rows that users are scored from: training rows, and new users' profiles."""
        return self.part("train", "profile")

    def known_values(self) -> csr_array:
        """The same, with their ratings or counts."""
        users, items, chosen = self._rows(["train", "profile"])
        values = np.asarray(pq.ParquetFile(self._file).read(["value"])["value"])[chosen]
        return csr_array((values, (users, items)), shape=self.index.shape)

    @cached_property
    def all_rows(self) -> csr_array:
        """Over `everyone`."""
        users, items, _ = self._stored
        return from_pairs(users, items, self.everyone.shape)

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
