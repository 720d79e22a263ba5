"""Matrices: of users x items, from Matrix Market or SciPy, and of items' vectors, from NumPy."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import load_npz

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.archives import check_size
from noisyrec.data.reading.formats.dialect import Dialect, open_text
from noisyrec.data.reading.formats.parquet import ParquetTable
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.layout import Layout
from noisyrec.data.reading.numbers import parse_numbers
from noisyrec.errors import UserError

_HIGHEST_RATING = 10


def _names(width: int, layout: Layout) -> list[str]:
    if not layout.get("header", True):
        return ["1", "2", "3"][:width]
    return ["user", "item", _values(layout) or "rating"][:width]


def _values(layout: Layout) -> str | None:
    """Return what the config says that a matrix's values are, since the matrix does not."""
    columns, feedback = layout.get("columns", {}), layout.get("feedback")
    if feedback == "counts" or "count" in columns:
        return "count"
    return "rating" if feedback or "rating" in columns else None


def _warnings_of_counts(table: Table) -> list[str]:
    if _values(table.layout) or "rating" not in table.names:
        return []
    values = parse_numbers(table.sample_of(2), ".")
    if not (values > _HIGHEST_RATING).any():
        return []
    return [
        f"The matrix has values such as {np.nanmax(values):g}, which are taken for ratings. "
        "If they count plays or purchases, set `feedback: counts`; if not, set it to ratings."
    ]


def open_npz(path: Path, layout: Layout) -> Table:
    """Read SciPy's sparse matrix. The ids are the numbers of its rows and columns, from 0."""
    try:
        with zipfile.ZipFile(path) as arrays:
            check_size(sum(entry.file_size for entry in arrays.filelist), "unpacked, it")
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):  # SciPy would follow a damaged index out of its array.
            matrix.check_format()
        entries = matrix.tocoo()
        entries.sum_duplicates()
        entries.eliminate_zeros()
        users, items = entries.coords
        columns = [users, items]
        if _values(layout) or not (entries.data == 1).all() or not layout.get("header", True):
            columns.append(entries.data.astype(float, casting="same_kind"))
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, NotImplementedError):
        raise UserError(
            "this is no sparse matrix of SciPy's, or it is damaged. Write a users x items matrix "
            "with scipy.sparse.save_npz."
        ) from None
    table = _as_table(pa.table(columns, names=_names(len(columns), layout)), layout)
    table.warnings = _warnings_of_counts(table)
    return table


def open_npy(path: Path, layout: Layout) -> Table:
    """Read row j of NumPy's array as the `vector` of the item j."""
    try:
        rows = np.load(path, mmap_mode="r").astype(np.float32, casting="same_kind")
    except (ValueError, TypeError, EOFError, AttributeError):
        rows = np.empty(0)
    if rows.ndim != 2 or not rows.size or "features" not in layout.given:
        raise UserError(
            "a .npy file is read only as `items`, with a row of numbers for each item. Save "
            "interactions with scipy.sparse.save_npz, and other tables as Parquet or CSV."
        )
    vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
    return _as_table(pa.table({"item": np.arange(len(rows)), "vector": vectors}), layout)


def _as_table(columns: pa.Table, layout: Layout) -> Table:
    target = layout.new_file()
    pq.write_table(columns, target)
    return ParquetTable(target, layout)


class MatrixMarketTable(TextTable):
    """Reads the matrix as any other text, so that a fault has its line and nothing is rounded."""

    decimal = "."

    def __init__(self, path: Path, layout: Layout) -> None:
        with open_text(path) as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
            banner = next(lines)[1].casefold().split()
            skip, size = next(
                ((number, line) for number, line in lines if not line.lstrip().startswith("%")),
                (0, ""),
            )
            has_tabs = "\t" in next(lines, (0, ""))[1]
        separator = layout.settle("separator", lambda: "\t" if has_tabs else " ")
        if banner[2:3] != ["coordinate"] or banner[4:] != ["general"] or "complex" in banner:
            raise UserError(
                f"this Matrix Market file is {' '.join(banner[2:])!r}. Write a sparse users x "
                "items matrix, which is 'coordinate real general'."
            )
        if len(sizes := size.split()) != 3 or not all(map(str.isdecimal, sizes)):
            raise UserError(
                f"after its comments it has {shown(size)}. That line should give the numbers of "
                "rows, columns and entries."
            )
        self._entries = int(sizes[2])
        names = _names(2 if "pattern" in banner else 3, layout)
        super().__init__(path, layout, Dialect(separator, False, skip, names))
        self.warnings = _warnings_of_counts(self)

    def read(self, positions: Sequence[int], others: Sequence[int] = ()) -> dict[int, Column]:
        columns = super().read(positions, others)
        if (found := len(columns[positions[0]].codes)) != self._entries:
            raise UserError(
                f"it has {found:,} entries, where its size line says {self._entries:,}. "
                "If it is cut off, fetch it again; if you edited it, mend that line."
            )
        return columns
