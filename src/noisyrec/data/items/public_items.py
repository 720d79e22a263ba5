"""What is public about the items, as the step `features` stores it and as models get it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, load_npz, save_npz, vstack

from noisyrec.data.index import read_table
from noisyrec.data.items.features import Encoding


@dataclass(frozen=True)
class PublicItems:
    # Text by item id, and a row of numbers for each of its rows.
    table: pd.DataFrame
    features: csr_array
    encoding: Encoding = field(default_factory=lambda: Encoding([]))

    @classmethod
    def of(cls, table: pd.DataFrame, kinds: Mapping[str, str]) -> Self:
        """Encode the columns that `kinds` names, in the order of their names."""
        encoding = Encoding.fit(table, dict(sorted(kinds.items())))
        return cls(table[sorted(kinds)], encoding.encode(table), encoding)

    def save(self, folder: Path) -> None:
        table = pa.table(self.table.reset_index())
        encoding = {"encoding": json.dumps(self.encoding.parts)}
        pq.write_table(table.replace_schema_metadata(encoding), folder / "items.parquet")
        save_npz(folder / "features.npz", self.features, compressed=False)

    @classmethod
    def load(cls, folder: str | None) -> "PublicItems":
        """Read what `save` wrote. Without a folder, nothing is known of any item."""
        if folder is None:
            return cls(pd.DataFrame(index=pd.Index([], "str")), csr_array((0, 0), dtype=np.float32))
        stored = read_table(Path(folder, "items.parquet"))
        table = stored.to_pandas().set_index("item")
        encoding = Encoding(json.loads(stored.schema.metadata[b"encoding"]))
        return cls(table, load_npz(Path(folder, "features.npz")), encoding)

    def inputs(self, ids: pd.Index) -> dict[str, Any]:
        """Return what a model may ask for, in the order of `ids`. An unlisted item is empty."""
        nothing = csr_array((1, self.features.shape[1]), dtype=self.features.dtype)
        features = vstack([self.features, nothing], format="csr")[self.table.index.get_indexer(ids)]
        items = self.table.reindex(ids, fill_value="").rename_axis("item").reset_index()
        return {"items": items, "features": features, "feature_columns": self.encoding.columns}

    def gaps(self, ids: pd.Index) -> dict[str, int]:
        """Count the `ids` that have no row, and those whose row has an empty cell."""
        rows = self.table[self.table.index.isin(ids)]
        return {
            "items_without_features": len(ids) - len(rows),
            "items_with_empty_feature": int((rows == "").any(axis=1).sum()),
        }


def gaps_warning(gaps: dict[str, int], n_items: int) -> list[str]:
    without, partly = gaps.values()
    faults = {f"lacks {without:,}": without, f"has an empty feature for {partly:,}": partly}
    if not (found := [fault for fault, count in faults.items() if count]):
        return []
    return [
        f"Of {n_items:,} items, the `items` file {', and '.join(found)}. They are ranked by what "
        "else is known of them."
    ]
