"""The numbering of users and items, and the Parquet files that spell them out."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Ids are spelled out a batch at a time: as text they can be ten times the size of their numbers.
BATCH_ROWS = 1 << 20


def read_table(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read()  # pq.read_table would import the whole dataset API.


def read_numbers(path: Path, orders: Mapping[str, pa.Array]) -> list[np.ndarray]:
    """Read the named columns of text, and give each row's position in that column's order."""
    # As dictionaries, so that a text is looked up once a batch and not once a row.
    file = pq.ParquetFile(path, read_dictionary=list(orders))
    found = {name: [np.empty(0, np.int32)] for name in orders}
    for batch in file.iter_batches(BATCH_ROWS, columns=list(orders)):
        for name, order in orders.items():
            numbers = pc.index_in(batch[name].dictionary, order).take(batch[name].indices)
            found[name].append(np.asarray(numbers))
    return [np.concatenate(parts) for parts in found.values()]


def in_hash_order(distinct: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Sort ids by their hashes, and return them with the number that each got.

    Ties follow the numbers everywhere, so the order must say nothing of popularity.
    """
    digests = [hashlib.sha256(text.encode()).digest() for text in distinct.to_pylist()]
    order = sorted(range(len(digests)), key=digests.__getitem__)
    return distinct.take(order), np.argsort(order).astype(np.int32)


@dataclass(frozen=True)
class Index:
    """Holds the source's own ids. An id's position is its row or column in every matrix."""

    users: pa.Array
    items: pa.Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def read(self, path: Path, *columns: str) -> list[np.ndarray]:
        """Read the numbers of a file's users and items, and then its `columns`."""
        numbers = read_numbers(path, {"user": self.users, "item": self.items})
        table = pq.ParquetFile(path).read(columns)
        return [*numbers, *(np.array(table[name]) for name in columns)]

    def write(self, path: Path, users: np.ndarray, items: np.ndarray, **columns: Any) -> None:
        def batch(start: int) -> pa.Table:
            rows = slice(start, start + BATCH_ROWS)
            ids = {"user": self.users.take(users[rows]), "item": self.items.take(items[rows])}
            return pa.table(ids | {name: cells[rows] for name, cells in columns.items()})

        first = batch(0)
        # Scores seldom repeat, and looking for repeats would double the time.
        repeating = [name for name in first.column_names if name != "score"]
        with pq.ParquetWriter(
            path, first.schema, use_dictionary=repeating, write_statistics=False
        ) as writer:
            writer.write_table(first)
            for start in range(BATCH_ROWS, len(users), BATCH_ROWS):
                writer.write_table(batch(start))
