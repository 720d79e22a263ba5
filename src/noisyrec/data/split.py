"""A stored split: every preprocessed row, and the part that it belongs to."""

from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import Table, table
from scipy.sparse import csr_array

from noisyrec.data.index import Index, read_table

PARTS = ("train", "valid", "test", "unused")
TRAIN, VALID, TEST, UNUSED = range(len(PARTS))


class Split:
    """Models see `index`: the users who take part, and all items."""

    def __init__(self, folder: Path) -> None:
        self.rows = read_table(folder / "split.parquet")
        users = read_table(folder / "users.parquet")
        items = read_table(folder / "items.parquet")["item"].combine_chunks()
        self.everyone = Index(users["user"].combine_chunks(), items)
        self.index = Index(users["user"].filter(users["takes_part"]).combine_chunks(), items)

    def part(self, name: str) -> csr_array:
        return self.index.matrix(self.rows.filter(pc.equal(self.rows["part"], name)))

    def training_data(self, folder: Path) -> csr_array:
        """The rows that a perturb step made of this split."""
        return self.index.matrix(read_table(folder / "training_data.parquet"))


def write_split(folder: Path, index: Index, rows: Table) -> None:
    used = pc.unique(rows["user"].filter(pc.not_equal(rows["part"], PARTS[UNUSED])))
    pq.write_table(rows, folder / "split.parquet")
    users = table({"user": index.users, "takes_part": pc.is_in(index.users, used)})
    pq.write_table(users, folder / "users.parquet")
    pq.write_table(table({"item": index.items}), folder / "items.parquet")
