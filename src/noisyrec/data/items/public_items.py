"""What is public about the items, as the step `features` stores it and as models get it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, load_npz, save_npz, vstack

from noisyrec.data.index import read_table


@dataclass(frozen=True)
class PublicItems:
    # Text by item id, and a row of numbers for each of its rows.
    table: pd.DataFrame
    features: csr_array

    def save(self, folder: Path) -> None:
        self.table.reset_index().to_parquet(folder / "items.parquet")
        save_npz(folder / "features.npz", self.features, compressed=False)

    @classmethod
    def load(cls, folder: str | None) -> "PublicItems":
        """Without a folder, nothing is known of any item."""
        if folder is None:
            return cls(pd.DataFrame(index=pd.Index([], "str")), csr_array((0, 0), dtype=np.float32))
        table = read_table(Path(folder, "items.parquet")).to_pandas().set_index("item")
        return cls(table, load_npz(Path(folder, "features.npz")))

    def inputs(self, ids: pd.Index) -> dict[str, Any]:
        """Return `items` and `features` in the order of `ids`. An unlisted item has empty rows."""
        nothing = csr_array((1, self.features.shape[1]), dtype=self.features.dtype)
        features = vstack([self.features, nothing], format="csr")[self.table.index.get_indexer(ids)]
        items = self.table.reindex(ids, fill_value="").rename_axis("item").reset_index()
        return {"items": items, "features": features}

    def gaps(self, ids: pd.Index) -> dict[str, int]:
        """Count the `ids` that have no row, and those whose row has an empty cell."""
        rows = self.table[self.table.index.isin(ids)]
        return {
            "items_without_features": len(ids) - len(rows),
            "items_with_empty_feature": int((rows == "").any(axis=1).sum()),
        }


def gaps_warning(gaps: dict[str, int], n_items: int) -> list[str]:
    without, partly = gaps.values()
    if not (without or partly):
        return []
    return [
        f"Of {n_items:,} items, the `items` file lacks {without:,}, and has an empty feature for "
        f"{partly:,}. They are ranked by what else is known of them."
    ]
