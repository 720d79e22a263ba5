"""A Parquet file, whose columns have names and types of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Column,
    Table,
    columns_of,
    evaluated,
)
from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

# The types that Arrow can spell. DuckDB spells the others, such as lists and times.
_SCALARS = (
    *("int", "uint", "float", "double", "decimal128", "decimal256"),
    *("string", "large_string", "binary", "large_binary", "fixed_size_binary"),
)


class ParquetTable(Table):
    """Spells each value by itself, so that neither its type nor its neighbours change an id."""

    decimal = "."

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path, self.layout = path, layout
        with self._open_file() as file:
            self._fields = file.schema_arrow.names
        self.names = [name.strip() for name in self._fields]

    @contextmanager
    def _open_file(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self._path) as file:
                yield file
        except (pa.ArrowInvalid, OSError):
            raise UserError("this is no Parquet file, or it is cut off. Write it again.") from None

    def _batches(self, positions: Sequence[int], rows: int) -> Iterator[list[pa.DictionaryArray]]:
        names = [self._fields[at] for at in positions]
        with self._open_file() as file:
            for batch in file.iter_batches(rows, columns=list(set(names))):
                cells = (batch.column(batch.schema.names.index(name)) for name in names)
                yield list(map(self._as_text, cells, names))

    def _columns(self, positions: Sequence[int]) -> list[Column]:
        return columns_of(self._batches(positions, BATCH_ROWS), len(positions))

    def _first_rows(self) -> Iterator[Sequence[str | None]]:
        for batch in islice(self._batches(range(len(self.names)), SAMPLE_ROWS), 1):
            yield from zip(*(cells.to_pylist() for cells in batch), strict=True)

    def _as_text(self, cells: pa.Array, name: str) -> pa.DictionaryArray:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if not str(cells.type).startswith(_SCALARS):
            cells = evaluated(cells, "t::VARCHAR")
        encoded = cells.dictionary_encode(null_encoding="encode")
        values = encoded.dictionary
        if "binary" in str(values.type):
            values = pa.array(map(_spelled_bytes, values.to_pylist()), pa.string())
        elif pa.types.is_floating(values.type):
            values = self._spelled_floats(values, name)
        return pa.DictionaryArray.from_arrays(encoded.indices, values.cast(pa.string()))

    def _spelled_floats(self, values: pa.Array, name: str) -> pa.Array:
        """Spell 12.0 as 12: pandas makes floats of a column of ids that has one empty cell."""
        numbers = values.to_numpy(zero_copy_only=False)
        is_exact = abs(numbers) <= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        is_id = self.layout.roles.get(name.strip()) in ("user", "item")
        if is_id and (rounded := numbers[np.isfinite(numbers) & ~is_exact]).size:
            raise UserError(
                f"{shown(name)} is stored as floats, which have rounded ids such as {rounded[0]}, "
                "so that several may have become one. Write the file again, with the ids as text."
            )
        whole = is_exact & (numbers == np.floor(numbers))
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole)
        return pc.coalesce(integers.cast(pa.string()), values.cast(pa.string()))


def _spelled_bytes(value: bytes | None) -> str | None:
    """Spell bytes as the text that they hold, or else as a UUID or in hexadecimal."""
    if value is None:
        return None
    text = value.decode(errors="surrogateescape")
    if text.isprintable() and text == text.strip():
        return text
    return str(UUID(bytes=value)) if len(value) == 16 else f"0x{value.hex()}"
