"""A folder of parts, as Spark, Hadoop, Dask and BigQuery write them, as one table."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.archives import files_of
from noisyrec.data.reading.formats.dialect import EmptyFile
from noisyrec.data.reading.formats.table import SAMPLE_ROWS, Column, Table
from noisyrec.errors import UserError, naming

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Part:
    name: str
    table: Table
    # From the subfolders' names, as in `event=view`.
    constants: Mapping[str, str]


class PartsTable(Table):
    def __init__(self, folder: Path, open_part: Callable[[Path], Table], first_only: bool) -> None:
        self._parts: list[_Part] = []
        for file in files_of(folder):
            name = file.relative_to(folder)
            steps = (unquote(step).split("=", 1) for step in name.parent.parts if "=" in step)
            constants = {key: value.replace(_HIVE_NULL, "") for key, value in steps}
            with naming(name), suppress(EmptyFile):
                self._parts.append(_Part(str(name), open_part(file), constants))
            if first_only and self._parts:
                break
        if not self._parts:
            raise UserError("every part is empty. Check its path.")
        first = self._parts[0]
        self.layout, self.dialect = first.table.layout, first.table.dialect
        self.decimal = first.table.decimal
        for part in self._parts:
            # JSON leaves out a key that has no value.
            if self.dialect and sorted(part.table.names) != sorted(first.table.names):
                raise UserError(
                    f"{part.name} starts with {listed(part.table.names)}, and {first.name} with "
                    f"{listed(first.table.names)}. Give every part the same header, or none."
                )
        later = (name for part in self._parts for name in (*part.table.names, *part.constants))
        more = [name for name in dict.fromkeys(later) if name not in first.table.names]
        self.names = [*first.table.names, *more]

    def _places(self, part: _Part, positions: Sequence[int]) -> dict[int, int]:
        """Find the part's own position of each of these columns, if it has the column."""
        names = list(part.table.names)
        if names == self.names[: len(names)]:
            return {at: at for at in positions if at < len(names)}
        return {at: names.index(self.names[at]) for at in positions if self.names[at] in names}

    def _part_columns(self, part: _Part, positions: Sequence[int], threads: int) -> list[Column]:
        places = self._places(part, positions)
        with naming(part.name):
            found = part.table._columns(list(places.values()) or [0], threads)
        own, everyone = dict(zip(places, found, strict=False)), np.zeros_like(found[0].codes)
        return [
            own.get(at) or Column(pa.array([part.constants.get(self.names[at], "")]), everyone)
            for at in positions
        ]

    def _columns(self, positions: Sequence[int], threads: int) -> list[Column]:
        by_part = (self._part_columns(part, positions, threads) for part in self._parts)
        return [
            Column.joined([piece.encoded() for piece in pieces])
            for pieces in zip(*by_part, strict=True)
        ]

    def _first_rows(self) -> list[list[str]]:
        rows: list[list[str]] = []
        for part in self._parts:
            places = self._places(part, range(len(self.names)))
            constants = [part.constants.get(name, "") for name in self.names]
            for row in part.table.sample:
                cells = {at: row[own] for at, own in places.items() if own < len(row)}
                rows.append([cells.get(at, constant) for at, constant in enumerate(constants)])
            if len(rows) >= SAMPLE_ROWS:
                break
        return rows[:SAMPLE_ROWS]

    def place_of(self, cells: Mapping[int, str]) -> str:
        for part in self._parts:
            columns = zip(self._part_columns(part, list(cells), 1), cells.values(), strict=True)
            if np.logical_and.reduce([column.holds(text) for column, text in columns]).any():
                own = {own: cells[at] for at, own in self._places(part, list(cells)).items()}
                return f"{part.name}, {part.table.place_of(own)}" if own else part.name
        return f"the row {tuple(cells.values())}"
