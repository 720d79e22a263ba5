"""A stored split: every preprocessed row, and the part that it belongs to.

The Parquet files spell the ids out. Steps read the same rows as numbers, from a `.npz` file beside
each, which is ten times as fast.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, load_npz, save_npz

from noisyrec.data.index import Index, read_table
from noisyrec.data.matrix import pairs, with_values

# A `profile` row is one that a user is scored from, and that no model trains on.
PARTS = ("train", "valid", "test", "unused", "profile")
TRAIN, VALID, TEST, UNUSED, PROFILE = range(len(PARTS))


class Split:
    """Models see `index`: the users who take part, and all items."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        users = read_table(folder / "users.parquet")
        items = read_table(folder / "items.parquet")["item"].combine_chunks()
        self.takes_part = np.asarray(users["takes_part"])
        self.everyone = Index(users["user"].combine_chunks(), items)
        self.index = Index(self.everyone.users.filter(self.takes_part), items)
        # Over `index`: the users who are held out whole.
        self.is_new = np.asarray(users["is_new"])[self.takes_part]

    @cached_property
    def _stored(self) -> csr_array:
        """Over `everyone`, with each row's part as its value."""
        return load_npz(self._folder / "split.npz")

    def _rows(self, names: Sequence[str], values: np.ndarray | None = None) -> csr_array:
        """Those parts, over `index`. `values` has one for each stored row."""
        stored = self._stored
        chosen = np.isin(PARTS, names)[stored.data]
        ends = np.cumulative_sum(chosen, dtype=stored.indptr.dtype, include_initial=True)
        starts = ends[stored.indptr[np.append(True, self.takes_part)]]
        values = np.ones(starts[-1], np.float32) if values is None else values[chosen]
        return csr_array((values, stored.indices[chosen], starts), shape=self.index.shape)

    def part(self, *names: str) -> csr_array:
        return self._rows(names)

    def known(self) -> csr_array:
        """The true rows that users are scored from: training rows, and new users' profiles."""
        return self.part("train", "profile")

    def known_values(self) -> csr_array:
        """The same, with their ratings or counts."""
        values = pq.ParquetFile(self._folder / "split.parquet").read(["value"])["value"]
        return self._rows(["train", "profile"], np.asarray(values))

    @cached_property
    def all_rows(self) -> csr_array:
        """Over `everyone`."""
        return with_values(self._stored, np.ones(self._stored.nnz, np.float32))

    def training_data(self, folder: Path) -> csr_array:
        """The rows that a perturb step made of the `known` ones."""
        return load_npz(folder / "training_data.npz").astype(np.float32)


def write_training_data(folder: Path, index: Index, rows: csr_array) -> None:
    index.write(folder / "training_data.parquet", *pairs(rows))
    save_npz(folder / "training_data.npz", rows.astype(bool), compressed=False)


def write_split(
    folder: Path,
    index: Index,
    users: np.ndarray,
    items: np.ndarray,
    parts: np.ndarray,
    values: np.ndarray,
) -> None:
    """The rows are ordered by user and then by item, and each pair comes once."""
    starts = np.searchsorted(users, np.arange(index.shape[0] + 1))
    numbers = csr_array(
        (parts.astype(np.int8), items, starts.astype(items.dtype)), shape=index.shape
    )
    assert (np.diff(users) >= 0).all()
    assert numbers.has_canonical_format
    save_npz(folder / "split.npz", numbers, compressed=False)
    names = pa.array(PARTS).take(parts)
    index.write(folder / "split.parquet", users, items, part=names, value=values)
    takes_part = np.bincount(users, parts != UNUSED) > 0
    is_new = np.bincount(users, parts == PROFILE, len(takes_part)) > 0
    people = pa.table({"user": index.users, "takes_part": takes_part, "is_new": is_new})
    pq.write_table(people, folder / "users.parquet")
    pq.write_table(pa.table({"item": index.items}), folder / "items.parquet")
