"""The features of the items: made from an items file's public columns, and stored for models."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, hstack, load_npz, save_npz, vstack

from noisyrec.data.index import read_table
from noisyrec.data.items import terms
from noisyrec.data.reading.numbers import decimal_mark, is_ambiguous, parse_numbers
from noisyrec.errors import UserError, unknown

# A number becomes this many overlapping bumps along its quantiles.
BUMPS = 10
_TERMS = {"text": terms.words, "tags": terms.tags, "category": terms.category}
KINDS = (*_TERMS, "number", "vector")


class FeatureColumn(NamedTuple):
    """Says that `features[:, start:stop]` comes from the items file's column `name`."""

    name: str
    kind: str
    start: int
    stop: int


@dataclass(frozen=True)
class Encoding:
    """Holds what was learnt from a catalogue's columns, so that later items are encoded alike."""

    # Each has a `name`, a `kind`, a `width`, and what its kind has to remember. JSON can store it.
    parts: Sequence[Mapping[str, Any]]

    @classmethod
    def fit(cls, table: pd.DataFrame, kinds: Mapping[str, str]) -> Self:
        """Learn the terms, quantiles or length of each column that `kinds` names."""
        parts = []
        for name, kind in kinds.items():
            if kind not in KINDS:
                raise UserError(f"{name!r} has an {unknown('kind', kind, KINDS)}")
            parts.append({"name": name, "kind": kind} | _learnt(_cells(table, name), kind))
        return cls(parts)

    def encode(self, table: pd.DataFrame) -> csr_array:
        """Give each row of `table` a row of norm 1, or of norm 0 if nothing is known of it.

        `table` is indexed by item id and holds texts. Each of its columns weighs the same.
        """
        blocks = [csr_array((len(table), 0))]
        for part in self.parts:
            cells = _cells(table, part["name"])
            if part["width"]:
                block = {"number": _bumps, "vector": _vectors}.get(part["kind"], _tf_idf)
                blocks.append(_at_norm_1(csr_array(block(cells, part))))
        features = _at_norm_1(hstack(blocks, format="csr")).astype(np.float32)
        features.eliminate_zeros()
        features.sort_indices()
        return features

    @property
    def kinds(self) -> dict[str, str]:
        return {part["name"]: part["kind"] for part in self.parts}

    @property
    def columns(self) -> list[FeatureColumn]:
        stops = np.cumsum([part["width"] for part in self.parts], dtype=int).tolist()
        return [
            FeatureColumn(part["name"], part["kind"], stop - part["width"], stop)
            for part, stop in zip(self.parts, stops, strict=True)
        ]


def encode(table: pd.DataFrame, kinds: Mapping[str, str]) -> csr_array:
    """Fit an encoding to `table`, and return the features of its own rows."""
    return Encoding.fit(table, kinds).encode(table)


def numbers_in(cells: pd.Series, decimal: str | None = None) -> tuple[np.ndarray, str | None]:
    """Return each cell's number, and their decimal mark. One in an unusual unit gives NaN too."""
    codes, distinct = pd.factorize(cells)
    amounts = list(map(terms.amount, distinct))
    usual = Counter(unit for _, unit in amounts if unit).most_common(1)
    texts = [number if not unit or unit == usual[0][0] else "" for number, unit in amounts]
    decimal = decimal or decimal_mark(texts, large=False)
    return parse_numbers(texts, decimal)[codes], decimal


def _cells(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table:
        raise UserError(unknown("column", name, list(table.columns)))
    return terms.without_placeholders(table[name])


def _learnt(cells: pd.Series, kind: str) -> dict[str, Any]:
    given = cells[cells != ""]
    if kind == "vector":
        return {"width": _vectors(given, {}).shape[1]}
    if kind == "number":
        numbers, decimal = _numbers(given, None)
        values, sizes = np.unique(numbers, return_counts=True)
        quantiles = (np.cumsum(sizes) - sizes / 2) / max(len(numbers), 1)
        scale = {"values": values.tolist(), "quantiles": quantiles.tolist()}
        return {"width": BUMPS if len(values) else 0, "decimal": decimal} | scale
    items_with = Counter(term for text in given for term in set(_TERMS[kind](text)))
    known = sorted(items_with)
    sizes = np.array([items_with[term] for term in known])
    weights = np.log((1 + len(cells)) / (1 + sizes)) + 1
    return {"width": len(known), "terms": known, "weights": weights.tolist()}


def _at_norm_1(block: csr_array) -> csr_array:
    norms = np.sqrt(block.multiply(block).sum(axis=1))
    block.data /= np.repeat(np.where(norms > 0, norms, 1), np.diff(block.indptr))
    return block


def _tf_idf(cells: pd.Series, part: Mapping[str, Any]) -> csr_array:
    places = {term: at for at, term in enumerate(part["terms"])}
    terms_of, found, starts = _TERMS[part["kind"]], list[int](), [0]
    for text in cells:
        found += [places[term] for term in terms_of(text) if term in places]
        starts.append(len(found))
    pattern = np.array(found, np.int32), np.array(starts, np.int32)
    block = csr_array((np.ones(len(found)), *pattern), (len(cells), len(places)))
    block.sum_duplicates()
    block.data = (1 + np.log(block.data)) * np.array(part["weights"])[block.indices]
    return block


def _numbers(given: pd.Series, decimal: str | None) -> tuple[np.ndarray, str | None]:
    values, decimal = numbers_in(given, decimal)
    for item, text in given[np.isnan(values)].items():
        number, unit = terms.amount(text)
        cause = "Others have another unit" if unit else "That is no number"
        raise UserError(
            f"item {item!r} has the {given.name} {text[:60]!r}. "
            f"{'Its mark could group thousands' if is_ambiguous(number) else cause}. Write a plain "
            "number, such as 1234.5, leave the cell empty, or make the column a `category`."
        )
    return values, decimal


def _bumps(cells: pd.Series, part: Mapping[str, Any]) -> np.ndarray:
    """Encode numbers by their order alone, so that the unit and outliers do not matter."""
    given = (cells != "").to_numpy()
    values, _ = _numbers(cells[given], part["decimal"])
    quantiles = np.interp(values, part["values"], part["quantiles"])
    distances = np.subtract.outer(quantiles * (BUMPS - 1), np.arange(BUMPS))
    bumps = np.zeros((len(cells), BUMPS))
    bumps[given] = np.exp(-(distances**2) / 2) * (np.abs(distances) < 3)
    return bumps


def _vectors(cells: pd.Series, part: Mapping[str, Any]) -> np.ndarray:
    """Read each item's vector. Without a `width` in `part`, the first vector gives it."""
    lengths = (len(values) for values in map(terms.vector, cells) if values is not None)
    width = part.get("width") or next(filter(None, lengths), 0)
    block = np.zeros((len(cells), width), np.float32)
    for at, (item, text) in enumerate(cells.items()):
        if (values := terms.vector(text)) is None:
            raise UserError(
                f"item {item!r} has the {cells.name} {text[:60]!r}. Write finite numbers, "
                "separated by spaces or commas, or leave the cell empty."
            )
        if len(values) not in (0, width):
            raise UserError(
                f"item {item!r} has {len(values)} numbers in {cells.name!r}, and the first item "
                f"has {width}. Give all one length, or leave the cell empty."
            )
        if len(values):
            # Scaled first, so that no square overflows.
            block[at] = values / (np.abs(values).max() or 1)
    return block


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
