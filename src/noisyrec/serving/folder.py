"""A release's folder: the items in Parquet, and the rest of the model in JSON.

Reading it imports NumPy, SciPy and Arrow only. docs/release.md describes the format.
"""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from noisyrec.errors import UserError
from noisyrec.serving.hybrid import Ranker, cosines
from noisyrec.serving.kept_ranker import AlsRanker, EaseRanker

FORMAT_VERSION = 1
# The fields that are not per item, and so stand in model.json.
_SHARED = ("weights", "confidence")


class Served(Protocol):
    """A frozen dataclass of arrays."""

    def scores(self, profiles: csr_array) -> np.ndarray: ...


@dataclass(frozen=True)
class ContentRanker:
    features: csr_array

    def scores(self, profiles: csr_array) -> np.ndarray:
        return cosines(profiles, self.features)


RANKERS: dict[str, Any] = {
    "Hybrid": Ranker,
    "Content": ContentRanker,
    "EASE": EaseRanker,
    "iALS": AlsRanker,
}


def write_model(folder: Path, name: str, ids: list[str], ranker: Served) -> None:
    shared: dict[str, Any] = {"format_version": FORMAT_VERSION, "model": name}
    columns = {"item": pa.array(ids, pa.string())}
    for field in fields(RANKERS[name]):
        values = getattr(ranker, field.name)
        if field.name in _SHARED:
            shared[field.name] = np.asarray(values).tolist()
        elif field.name == "features":
            shared["n_features"] = values.shape[1]
            columns["feature_columns"] = _lists(values.indptr, values.indices.astype(np.int32))
            columns["feature_values"] = _lists(values.indptr, values.data)
        elif values.ndim == 2:
            columns[field.name] = _lists(np.arange(len(ids) + 1) * values.shape[1], values.ravel())
        else:
            columns[field.name] = pa.array(values)
    pq.write_table(pa.table(columns), folder / "items.parquet", write_page_checksum=True)
    (folder / "model.json").write_text(json.dumps(shared, indent=2) + "\n")


def _lists(starts: np.ndarray, values: np.ndarray) -> pa.Array:
    return pa.LargeListArray.from_arrays(starts.astype(np.int64), values)


def read_model(folder: Path) -> tuple[list[str], Served]:
    """Return the items' ids, and the ranker whose columns they are."""
    try:
        shared = json.loads((folder / "model.json").read_bytes())
        if shared["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a later noisyrec. Upgrade it.")
        table = pq.ParquetFile(folder / "items.parquet", page_checksum_verification=True).read()
        kind = RANKERS[shared["model"]]
        ranker = kind(*(_stored(field.name, shared, table) for field in fields(kind)))
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(
            f"{folder} holds no release. Name a folder that `noisyrec release` wrote."
        ) from None
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(f"{folder} is damaged. Copy the release again.") from None
    return table["item"].to_pylist(), ranker


def _stored(name: str, shared: dict[str, Any], table: pa.Table) -> Any:
    if name in _SHARED:
        return np.array(shared[name], np.float32) if name == "weights" else shared[name]
    if name == "features":
        places, values = (
            table[f"feature_{part}"].combine_chunks() for part in ("columns", "values")
        )
        parts = np.array(values.values), np.array(places.values), np.array(places.offsets)
        return csr_array(parts, shape=(len(table), shared["n_features"]))
    column = table[name].combine_chunks()
    if not pa.types.is_large_list(column.type):
        return np.array(column)
    return np.array(column.values).reshape(len(table), len(column.values) // len(table))
