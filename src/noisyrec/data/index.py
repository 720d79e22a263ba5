"""The numbering of users and items, and the Parquet files that spell them out."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs


def read_table(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read()  # pq.read_table would import the whole dataset API.


def _in_hash_order(ids: pa.ChunkedArray) -> pa.Array:
    """Ties go to the lower number everywhere, so the order must say nothing of popularity."""
    distinct = pc.unique(ids).to_pylist()
    distinct.sort(key=lambda text: hashlib.sha256(text.encode()).digest())
    return pa.array(distinct, pa.string())


@dataclass(frozen=True)
class Index:
    """The source's own ids; an id's position is its row or column in every matrix."""

    users: pa.Array
    items: pa.Array

    @classmethod
    def of(cls, rows: pa.Table) -> "Index":
        return cls(_in_hash_order(rows["user"]), _in_hash_order(rows["item"]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def numbers(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        users, items = pc.index_in(rows["user"], self.users), pc.index_in(rows["item"], self.items)
        return users.to_numpy(), items.to_numpy()

    def matrix(self, rows: pa.Table) -> csr_array:
        return from_pairs(*self.numbers(rows), self.shape)

    def table(self, users: np.ndarray, items: np.ndarray, **columns: object) -> pa.Table:
        return pa.table({"user": self.users.take(users), "item": self.items.take(items), **columns})
