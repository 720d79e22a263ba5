"""Opening a file of any format, or a folder of such files, as one table."""

import codecs
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.archives import check_lines, files_of, format_of, unpacked
from noisyrec.data.reading.formats.dialect import Dialect, EmptyFile, as_utf8, find_dialect
from noisyrec.data.reading.formats.json_table import open_json
from noisyrec.data.reading.formats.parquet import ParquetTable
from noisyrec.data.reading.formats.rewritten import open_lists, open_xml, sheet_as_text
from noisyrec.data.reading.formats.sparse import MatrixMarketTable, open_npy, open_npz
from noisyrec.data.reading.formats.table import SAMPLE_ROWS, Column, Table, columns_of
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.layout import File, Layout, Recogniser
from noisyrec.errors import UserError, naming

_BINARY = {"Parquet": ParquetTable, "a SciPy matrix": open_npz, "a NumPy array": open_npy}
_PACKED = (".7z", ".bz2", ".rar", ".tar", ".xz", ".zst")
_NOT_READ = (
    ".arrow .avro .db .docx .dta .duckdb .feather .h5 .hdf5 .joblib .mat .mdb .numbers .orc .pdf "
    ".pickle .pkl .pt .pth .rda .rdata .rds .safetensors .sas7bdat .sav .sql .sqlite .yaml .yml"
).split()
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def open_table(
    file: File, recognised: Recogniser, scratch: Path | None = None, **options: Any
) -> Iterator[Table]:
    """Open a file with the `options` of a `Layout`. An error in the block gets the file's path."""
    path = Path(file.path)
    with naming(path), tempfile.TemporaryDirectory(dir=scratch) as folder:
        layout = Layout(file.layout, recognised, Path(folder), **options)
        yield _PartsTable(path, layout) if path.is_dir() else _open_file(path, layout)


def _open_file(path: Path, layout: Layout, is_part: bool = False) -> Table:
    path = unpacked(path, layout)
    kind, ending = format_of(path), path.suffix.lower()
    if kind in _BINARY:
        return _BINARY[kind](path, layout)
    if kind == "XML" or _starts_with(path, b"<?xml", b"<rss", b"<feed"):
        return open_xml(path, layout)
    if ending in _PACKED:
        raise UserError(f"{ending} files are not read. Unpack it, or pack it as .gz or .zip.")
    if ending in _NOT_READ:
        raise UserError(
            f"{ending} files are not read. Save the table as Parquet, CSV or JSON lines, as "
            "pandas does with to_parquet. An item's embedding goes into one column, as a list."
        )
    # Some programs call their text exports .xls.
    if kind == "a workbook" and _starts_with(path, b"pk\x03\x04", b"\xd0\xcf\x11\xe0"):
        table = _open_text(sheet_as_text(path, layout), layout)
        table.unit = "row"
        return table
    if encoding := layout.get("encoding"):
        path = as_utf8(path, encoding, layout.new_file(), layout.names_only and kind != "JSON")
    return open_json(path, layout, is_part) if kind == "JSON" else _open_text(path, layout)


def _open_text(path: Path, layout: Layout) -> Table:
    check_lines(path, layout.names_only)
    if _starts_with(path, b"%%matrixmarket"):
        return MatrixMarketTable(path, layout)
    header = layout.get("header", True)
    if fields := layout.get("fields"):
        # No built-in dataset quotes its values, and artists' names hold quotation marks.
        return TextTable(path, layout, Dialect(layout.get("separator"), False, int(header), fields))
    if layout.get("layout") == "lists":
        return open_lists(path, layout)
    return TextTable(path, layout, find_dialect(path, layout, header))


def _starts_with(path: Path, *starts: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(100).removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(starts)


class _Part(Table):
    """One file of a folder, with the columns of the whole folder."""

    def __init__(self, file: Path, folder: Path, layout: Layout) -> None:
        self.name, self.own = file.relative_to(folder), _open_file(file, layout, is_part=True)
        # A subfolder's name gives a column, as in `event=view`.
        steps = (unquote(step).split("=", 1) for step in self.name.parent.parts if "=" in step)
        self.constants = {key: value.replace(_HIVE_NULL, "") for key, value in steps}

    def _places(self, positions: Sequence[int]) -> dict[int, int]:
        """Find the file's own position of each of these columns, if it has the column."""
        names = list(self.own.names)
        if names == self.names[: len(names)]:
            return {at: at for at in positions if at < len(names)}
        return {at: names.index(self.names[at]) for at in positions if self.names[at] in names}

    def _columns(self, positions: Sequence[int]) -> list[Column]:
        places = self._places(positions)
        with naming(self.name):
            found = self.own._columns(list(places.values()) or [0])
        own, everyone = dict(zip(places, found, strict=False)), np.zeros_like(found[0].codes)
        return [
            own.get(at) or Column(pa.array([self.constants.get(self.names[at], "")]), everyone)
            for at in positions
        ]

    def _first_rows(self) -> Iterator[list[str]]:
        places = self._places(range(len(self.names)))
        for row in self.own.sample:
            cells = {at: row[own] for at, own in places.items() if own < len(row)}
            yield [
                cells.get(at, self.constants.get(name, "")) for at, name in enumerate(self.names)
            ]

    def place_of(self, cells: Mapping[int, str]) -> str:
        own = {own: cells[at] for at, own in self._places(list(cells)).items()}
        return f"{self.name}, {self.own.place_of(own)}" if own else str(self.name)


class _PartsTable(Table):
    """A folder of parts, as Spark, Hadoop, Dask and BigQuery write them."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        if layout.get("layout") == "lists":
            raise UserError("`layout` reads lists from one file. Join the parts.")
        self._parts: list[_Part] = []
        for file in files_of(folder):
            with naming(file.relative_to(folder)), suppress(EmptyFile):
                self._parts.append(_Part(file, folder, layout))
            if layout.names_only and self._parts:
                break
        if not self._parts:
            raise UserError("every part is empty. Check its path.")
        first = self._parts[0]
        self.layout, self.dialect, self.decimal = layout, first.own.dialect, first.own.decimal
        self.unit = first.own.unit
        every = dict.fromkeys(
            one for part in self._parts for one in (*part.own.names, *part.constants)
        )
        self.names = [*first.own.names, *(name for name in every if name not in first.own.names)]
        for part in self._parts:
            part.names = self.names
            # JSON leaves out a key that has no value.
            if self.dialect and sorted(part.own.names) != sorted(first.own.names):
                raise UserError(
                    f"{part.name} starts with {listed(part.own.names)}, and {first.name} with "
                    f"{listed(first.own.names)}. Give every part the same header, or none."
                )

    def _columns(self, positions: Sequence[int]) -> list[Column]:
        batches = ([one.encoded() for one in part._columns(positions)] for part in self._parts)
        return columns_of(batches, len(positions))

    def _first_rows(self) -> Iterator[list[str]]:
        return islice((row for part in self._parts for row in part._first_rows()), SAMPLE_ROWS)

    def place_of(self, cells: Mapping[int, str]) -> str:
        found = (part.place_of(cells) for part in self._parts if part._rows_with(cells).any())
        return next(found, f"the row {tuple(cells.values())}")
