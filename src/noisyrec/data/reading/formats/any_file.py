"""Opening a file of any format as a table."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from noisyrec.data.reading.formats.archives import check_lines, format_of, unpacked
from noisyrec.data.reading.formats.dialect import Dialect, Recogniser, as_utf8, find_dialect
from noisyrec.data.reading.formats.json_table import open_json
from noisyrec.data.reading.formats.lists import open_lists
from noisyrec.data.reading.formats.parquet import ParquetTable
from noisyrec.data.reading.formats.parts import PartsTable
from noisyrec.data.reading.formats.records import is_xml, xml_as_lines
from noisyrec.data.reading.formats.sparse import (
    MatrixMarketTable,
    is_matrix_market,
    open_npy,
    open_npz,
)
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.formats.workbook import sheet_as_text
from noisyrec.data.reading.layout import File, Layout
from noisyrec.errors import UserError, naming

_PACKED = (".7z", ".bz2", ".rar", ".tar", ".xz", ".zst")
_NOT_READ = (
    ".arrow .avro .db .docx .dta .duckdb .feather .h5 .hdf5 .joblib .mat .mdb .numbers .orc .pdf "
    ".pickle .pkl .pt .pth .rda .rdata .rds .safetensors .sas7bdat .sav .sql .sqlite .yaml .yml"
).split()


@contextmanager
def open_table(
    file: File,
    recognised: Recogniser,
    scratch: Path | None = None,
    strict: bool = False,
    names_only: bool = False,
) -> Iterator[Table]:
    """Open a file or a folder of parts. An error inside the block is given the file's path."""
    path, layout = Path(file.path), Layout(file.layout, strict)
    with naming(path), tempfile.TemporaryDirectory(dir=scratch) as folder:

        def open_one(one: Path) -> Table:
            return _open_file(one, Path(folder), layout, recognised, names_only, one != path)

        if path.is_dir() and layout.get("layout") == "lists":
            raise UserError("`layout` reads lists from one file. Join the parts.")
        yield PartsTable(path, open_one, names_only) if path.is_dir() else open_one(path)


def _open_file(
    path: Path,
    scratch: Path,
    layout: Layout,
    recognised: Recogniser,
    names_only: bool,
    is_part: bool,
) -> Table:
    path = unpacked(path, layout.get("member"), scratch, names_only)
    kind = format_of(path)
    if kind == "Parquet":
        return ParquetTable(path, layout)
    if kind == "a SciPy matrix":
        return open_npz(path, scratch, layout)
    if kind == "a NumPy array":
        return open_npy(path, scratch, layout)
    if kind == "XML" or is_xml(path):
        return open_json(xml_as_lines(path, scratch, layout), scratch, layout, None)
    _refuse_other_formats(path)
    # Some programs call their text exports .xls.
    is_sheet = kind == "a workbook" and _is_binary(path)
    if is_sheet:
        path = sheet_as_text(path, scratch, layout, recognised)
    elif encoding := layout.get("encoding"):
        path = as_utf8(path, encoding, scratch, names_only and kind != "JSON")
    if kind == "JSON":
        return open_json(path, scratch, layout, None if is_part else recognised)
    check_lines(path, names_only)
    if is_matrix_market(path):
        return MatrixMarketTable(path, layout)
    header = layout.get("header", True)
    if fields := layout.get("fields"):
        # No built-in dataset quotes its values, and artists' names hold quotation marks.
        dialect = Dialect(layout.get("separator"), False, int(header), fields)
    elif layout.get("layout") == "lists":
        return open_lists(path, scratch, layout, recognised, names_only, is_sheet)
    else:
        dialect = find_dialect(path, layout, header, recognised, is_sheet)
    return TextTable(path, layout, dialect, "row" if is_sheet else "line")


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _refuse_other_formats(path: Path) -> None:
    ending = path.suffix.lower()
    if ending in _PACKED:
        raise UserError(f"{ending} files are not read. Unpack it, or pack it as .gz or .zip.")
    if ending in _NOT_READ:
        raise UserError(
            f"{ending} files are not read. Save the table as Parquet, CSV or JSON lines, as "
            "pandas does with to_parquet. An item's embedding goes into one column, as a list."
        )
