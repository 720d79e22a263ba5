"""The numbering of users and items, and the Parquet files that spell them out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs

# Ids are spelled out a batch at a time: as text they can be ten times the size of their numbers.
BATCH_ROWS = 1 << 20


def read_table(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read()  # pq.read_table would import the whole dataset API.


def in_hash_order(distinct: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The ids in order, and the number that each got.

    Ties follow the numbers everywhere, so the order must say nothing of popularity.
    """
    digests = [hashlib.sha256(text.encode()).digest() for text in distinct.to_pylist()]
    order = sorted(range(len(digests)), key=digests.__getitem__)
    return distinct.take(order), np.argsort(order).astype(np.int32)


@dataclass(frozen=True)
class Index:
    """The source's own ids; an id's position is its row or column in every matrix."""

    users: pa.Array
    items: pa.Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def read(self, path: Path, *columns: str) -> list[np.ndarray]:
        """The numbers of a file's users and items, and then its `columns`."""
        return self.read_where(path, columns, None)

    def read_where(self, path: Path, columns: Sequence[str], condition: Any) -> list[np.ndarray]:
        file = pq.ParquetFile(path)
        parts = []
        for batch in file.iter_batches(BATCH_ROWS) if file.metadata.num_rows else [file.read()]:
            rows = batch if condition is None else batch.filter(condition(batch))
            numbers = pc.index_in(rows["user"], self.users), pc.index_in(rows["item"], self.items)
            parts.append([np.asarray(cells) for cells in (*numbers, *map(rows.column, columns))])
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def matrix(self, path: Path) -> csr_array:
        users, items = self.read(path)
        return from_pairs(users, items, self.shape)

    def write(self, path: Path, users: np.ndarray, items: np.ndarray, **columns: Any) -> None:
        def batch(start: int) -> pa.Table:
            rows = slice(start, start + BATCH_ROWS)
            ids = {"user": self.users.take(users[rows]), "item": self.items.take(items[rows])}
            return pa.table(ids | {name: cells[rows] for name, cells in columns.items()})

        first = batch(0)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for start in range(BATCH_ROWS, len(users), BATCH_ROWS):
                writer.write_table(batch(start))
