"""Opening a file of any format as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noisyrec.data.reading.formats.archives import check_lines, format_of, unpacked
from noisyrec.data.reading.formats.json_table import open_json
from noisyrec.data.reading.formats.lists import open_lists
from noisyrec.data.reading.formats.parquet import ParquetTable
from noisyrec.data.reading.formats.parts import PartsTable
from noisyrec.data.reading.formats.sparse import MatrixMarketTable, is_matrix_market, open_npz
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.formats.text import TextTable
from noisyrec.data.reading.formats.text_layout import Layout, Recogniser, as_utf8, find_layout
from noisyrec.data.reading.formats.workbook import sheet_as_text
from noisyrec.errors import UserError


def open_table(
    path: Path,
    scratch: Path,
    layout: Mapping[str, Any],
    recognised: Recogniser,
    names_only: bool = False,
) -> Table:
    """`layout` has a source's keys, or a built-in file's `separator` and `fields`."""
    if path.is_dir() and format_of(path) != "Parquet":
        if layout.get("lists"):
            raise UserError("`layout` reads lists from one file. Join the parts.")
        of_part = {**layout, "is_part": True}
        return PartsTable(
            path,
            lambda part: open_table(part, scratch, of_part, recognised, names_only),
            names_only,
        )
    if not path.is_dir():
        path = unpacked(path, layout.get("member"), scratch, names_only)
    kind, quotes, decimal = format_of(path), layout.get("quotes", True), layout.get("decimal")
    if kind == "Parquet":
        return ParquetTable(path)
    if kind == "a SciPy matrix":
        return open_npz(path, scratch, layout)
    separator = None
    # Some programs call their text exports .xls.
    if kind == "a workbook" and _is_binary(path):
        path = sheet_as_text(path, scratch, layout.get("sheet"), recognised)
        quotes, separator = True, "\t"
    elif encoding := layout.get("encoding"):
        path = as_utf8(path, encoding, scratch, names_only and kind != "JSON")
    if kind == "JSON":
        return open_json(path, scratch, decimal, recognised, layout.get("is_part", False))
    check_lines(path, names_only)
    if is_matrix_market(path):
        return MatrixMarketTable(path, scratch, layout)
    header = layout.get("header", True)
    if "fields" in layout:
        found = Layout(layout["separator"], quotes, int(header), layout["fields"])
    elif layout.get("lists"):
        return open_lists(path, scratch, quotes, recognised, names_only)
    else:
        found = find_layout(path, quotes, header, recognised, separator)
    return TextTable(path, scratch, found, decimal, "row" if separator else "line")


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
