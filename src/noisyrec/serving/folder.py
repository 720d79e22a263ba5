"""Writing a release's folder, and reading it with checks. docs/serving.md describes the formats."""

import hashlib
import json
import sys
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, issparse

from .errors import UserError
from .format1 import upgraded
from .inputs import ItemNumbers
from .ranker import Ranker

FORMAT_VERSION = 2
CHECKSUMS = "SHA256SUMS"
FILES = ("model.json", "items.parquet", "card.json")
# What model.json holds beside the ranker.
_SETTINGS = ("format_version", "model", "repeats", "as_of", "catalogue")


@dataclass(frozen=True)
class StoredRelease:
    """All that a release's folder holds."""

    model: str
    ids: list[str]
    # False for an item that a newer catalogue lacks. It still counts in a history.
    listed: np.ndarray
    ranker: Ranker
    # Whether a list may hold the user's own items.
    repeats: bool = False
    # The moment that the model's ages are counted from, in ISO 8601, if it knows days.
    as_of: str | None = None
    # How the items file was read and encoded, for `noisyrec add-items`.
    catalogue: dict[str, Any] | None = None
    # What card.json holds. Format 1 is served without that file too.
    card: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @cached_property
    def numbers(self) -> ItemNumbers:
        return ItemNumbers(self.ids)


def write_release(folder: Path, release: StoredRelease) -> None:
    """Write a release into a folder, and bind all of that folder's files by checksums."""
    ids, ranker, kind = release.ids, release.ranker, type(release.ranker)
    described: dict[str, Any] = {key: getattr(release, key) for key in _SETTINGS} | {"shared": {}}
    described["ranker"] = f"{kind.__module__.removeprefix(__package__ or '')}:{kind.__name__}"
    columns = {"item": pa.array(ids, pa.string()), "listed": pa.array(release.listed)}
    require_storable(ranker, len(ids))
    for name, values in _values_of(ranker).items():
        if name in ranker.shared:
            described["shared"][name] = values
        elif issparse(values):
            values, stem = csr_array(values), name.removesuffix("s")
            described[f"n_{name}"] = values.shape[1]
            columns[f"{stem}_columns"] = _lists(values.indptr, values.indices.astype(np.int32))
            columns[f"{stem}_values"] = _lists(values.indptr, values.data)
        elif values.ndim == 2:
            columns[name] = _lists(np.arange(len(ids) + 1) * values.shape[1], values.ravel())
        else:
            columns[name] = pa.array(values)
    pq.write_table(pa.table(columns), folder / "items.parquet")
    text = json.dumps(described, default=_as_json, allow_nan=False)
    (folder / "model.json").write_text(text + "\n")
    card = json.dumps(release.card, indent=2, ensure_ascii=False)
    (folder / "card.json").write_text(card + "\n", encoding="utf-8")
    files = sorted(folder.iterdir())
    lines = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    (folder / CHECKSUMS).write_bytes("".join(lines).encode())


def require_storable(ranker: Ranker, n_items: int) -> None:
    """Refuse a ranker whose fields are not finite, or lack a row for each item."""
    for name, values in _values_of(ranker).items():
        place, shape = f"{type(ranker).__name__}.{name}", getattr(values, "shape", ())
        if name not in ranker.shared and (shape[:1] != (n_items,) or len(shape) > 2):
            raise UserError(
                f"{place} should be an array of one or two dimensions, with a row for each of the "
                f"{n_items:,} items. Otherwise name it in the class's `shared`."
            )
        numbers = np.asarray(values.data if issparse(values) else values)
        if numbers.dtype.kind == "f" and not np.isfinite(numbers).all():
            raise UserError(f"{place} holds NaN or an infinite number.")


def _values_of(ranker: Ranker) -> dict[str, Any]:
    return {one.name: getattr(ranker, one.name) for one in fields(ranker)}


def _lists(starts: np.ndarray, values: np.ndarray) -> pa.Array:
    return pa.LargeListArray.from_arrays(starts.astype(np.int64), values)


def _as_json(values: np.ndarray | np.generic) -> Any:
    if isinstance(values, np.generic):
        return values.item()
    return {"dtype": values.dtype.name, "shape": values.shape, "values": values.tolist()}


def read_release(folder: Path) -> StoredRelease:
    """Read a folder of any format, and refuse it if its files are damaged or do not belong."""
    if not any((folder / name).is_file() for name in (*FILES, CHECKSUMS)):
        raise UserError(f"{folder} holds no release. Name a folder that `noisyrec release` wrote.")
    try:
        return _read(folder)
    except PermissionError as error:
        raise UserError(f"{error.filename} may not be read. Check its owner and mode.") from None
    except FileNotFoundError as error:
        problem = f"it lacks {Path(error.filename).name}"
    except KeyError as error:
        problem = f"it lacks {error}"
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        problem = str(error).rstrip(".")
    raise UserError(f"{folder} is damaged: {problem}. Copy the whole release again.")


def _read(folder: Path) -> StoredRelease:
    described = json.loads((folder / "model.json").read_bytes())
    if described["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a later noisyrec. Upgrade it.")
    if described["format_version"] == 1 and not (folder / CHECKSUMS).exists():
        present = [name for name in FILES if name != "card.json" or (folder / name).exists()]
        files = {name: (folder / name).read_bytes() for name in present}
        described = upgraded(described)
    else:
        files = _checked_files(folder)
        described = json.loads(files["model.json"])
    source = pa.BufferReader(files.pop("items.parquet"))
    table = pq.ParquetFile(source, page_checksum_verification=True).read()
    ids = table["item"].to_pylist()
    if not ids or table["item"].null_count or len(set(ids)) < len(ids):
        raise ValueError("items.parquet should name each item once")
    listed = np.ones(len(ids), bool)
    if "listed" in table.column_names:
        listed = _field("listed", described, table)
    card = {}
    if files.get("card.json"):
        card = json.loads(files["card.json"])
        stated = [card[key] for key in ("format_version", "model", "items")]
        if stated != [described["format_version"], described["model"], listed.sum()]:
            raise ValueError("card.json is the card of another model")
    kind = _ranker_class(described["ranker"], folder)
    # A shared field that a ranker has gained since the release keeps its default.
    gained = set(kind.shared) - described["shared"].keys()
    names = [one.name for one in fields(kind) if one.name not in gained]
    ranker = kind(**{name: _field(name, described, table) for name in names})
    try:
        require_storable(ranker, len(ids))
    except UserError as error:
        raise ValueError(error) from None
    settings = {key: described[key] for key in _SETTINGS}
    return StoredRelease(ids=ids, listed=listed, ranker=ranker, card=card, **settings)


def _checked_files(folder: Path) -> dict[str, bytes]:
    """Return the files' bytes, so that what is served is what was checked."""
    lines = (line.split() for line in (folder / CHECKSUMS).read_text().splitlines())
    sums = {Path(name).name: checksum for checksum, name in lines}
    files = {name: (folder / name).read_bytes() for name in sorted({*FILES, *sums})}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != sums.get(name):
            raise ValueError(f"{name} has changed, or belongs to another release")
    return files


def _ranker_class(name: str, folder: Path) -> Any:
    module, _, attribute = name.partition(":")
    if module.partition(".")[0] in sys.stdlib_module_names or module.startswith(".."):
        raise ValueError(f"{name} is no ranker")
    try:
        kind = getattr(import_module(module, __package__), attribute)
    except (ImportError, AttributeError) as error:
        fix = "Upgrade noisyrec" if module.startswith(".") else "Put its module on Python's path"
        raise UserError(f"{folder} is served by the class {name}: {error}. {fix}.") from None
    # A plug-in's base may come from either install, so it is known by what it has.
    if not (is_dataclass(kind) and hasattr(kind, "shared")):
        raise ValueError(f"{name} is no ranker")
    return kind


def _field(name: str, described: dict[str, Any], table: pa.Table) -> Any:
    if name in described["shared"]:
        value = described["shared"][name]
        if isinstance(value, dict) and value.keys() == {"dtype", "shape", "values"}:
            return np.array(value["values"], value["dtype"]).reshape(value["shape"])
        return tuple(value) if isinstance(value, list) else value
    if f"n_{name}" in described:
        stem = name.removesuffix("s")
        places, values = (
            table[f"{stem}_{part}"].combine_chunks() for part in ("columns", "values")
        )
        starts = _numbers(places.offsets).astype(np.int32)
        parts = _numbers(values.values), _numbers(places.values), starts
        matrix = csr_array(parts, shape=(len(table), described[f"n_{name}"]))
        matrix.check_format()
        return matrix
    column = table[name].combine_chunks()
    if not hasattr(column, "offsets"):
        return _numbers(column)
    if np.ptp(np.diff(_numbers(column.offsets))):
        raise ValueError(f"the rows of `{name}` differ in length")
    return _numbers(column.values).reshape(len(table), len(column.values) // len(table))


def _numbers(column: pa.Array) -> np.ndarray:
    if column.null_count:
        raise ValueError("items.parquet has an empty cell")
    # Arrow's `to_numpy` would import pandas, which takes longer than all the rest of a load.
    if pa.types.is_boolean(column.type):
        return np.array(column.to_pylist(), bool)
    return np.array(column.to_tensor())
