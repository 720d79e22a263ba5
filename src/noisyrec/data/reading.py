"""Reading a ratings file into the DuckDB table `raw(user, item, rating)`, ids as text."""

import glob
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

import duckdb
import pandas as pd

from noisyrec.data.layout import USUAL_NAMES, Layout, find_columns, find_header, records
from noisyrec.errors import UserError

log = logging.getLogger(__name__)

# A comma before three digits could group thousands, so that form is not guessed at.
_NUMBER = r"[+-]?(\d+,\d\d?|(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?)"


def read_ratings(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    scratch: Path,
    *,
    columns: Mapping[str, str] | None = None,
    member: str = "",
    separator: str = "",
    fields: Sequence[str] = (),
) -> None:
    """Read a file whose header has the usual names or `columns`; or one with known `fields`.

    The latter may be the file called `member` in a zip archive. Without a rating column,
    every rating is 1.
    """
    if path.suffix == ".parquet":
        _read_parquet(database, path, columns or {})
    elif fields:
        positions = {role: fields.index(role) for role in USUAL_NAMES if role in fields}
        text = _extract(path, member, scratch) if path.suffix == ".zip" else path
        _read_text(database, text, Layout(separator, 0, len(fields), positions))
    else:
        _read_text(database, path, find_header(path, columns or {}))
    if not database.sql("FROM raw LIMIT 1").fetchall():
        raise UserError("the file has no rows. Check `path`.")


def _extract(archive: Path, member: str, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if PurePosixPath(name).name == member:
                    return Path(zipped.extract(name, folder))
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError("the archive is damaged or cut off. Fetch it again.") from None
    raise UserError(f"the archive holds no {member}. Check `path`.")


def _read_parquet(
    database: duckdb.DuckDBPyConnection, path: Path, columns: Mapping[str, str]
) -> None:
    try:
        table = database.read_parquet(glob.escape(str(path)), hive_partitioning=False)
        bad = _keep(table, find_columns(table.columns, columns), database)
    except duckdb.InvalidInputException:
        raise UserError("this is no Parquet file, or it is cut off. Write it again.") from None
    if bad:
        raise UserError(f"the row {bad} lacks an id or a numeric rating. Mend or remove it.")


def _read_text(database: duckdb.DuckDBPyConnection, path: Path, layout: Layout) -> None:
    try:
        table = database.read_csv(
            glob.escape(str(path)),
            auto_detect=False,
            header=False,
            skiprows=layout.header_line,
            sep=layout.separator,
            quotechar='"',
            escapechar='"',
            columns={f"c{position}": "VARCHAR" for position in range(layout.width)},
            hive_partitioning=False,
        )
        if _keep(table, layout.positions, database) is None:
            return
    except duckdb.InvalidInputException:
        pass
    # DuckDB cannot name the line at fault, and refuses harmless ones, such as a line of spaces.
    rows = pd.DataFrame(_checked_rows(path, layout), columns=list(layout.positions), dtype="str")
    database.execute("DROP TABLE IF EXISTS raw")
    _keep(database.from_df(rows), {role: at for at, role in enumerate(rows.columns)}, database)


def _keep(
    table: duckdb.DuckDBPyRelation,
    positions: Mapping[str, int],
    database: duckdb.DuckDBPyConnection,
) -> str | None:
    """Create `raw`, or return a row that lacks an id or a rating."""
    if "rating" not in positions:
        log.warning("found no rating column, so every row is a positive")
    cells = {role: f"nullif(trim(#{at + 1}::VARCHAR), '')" for role, at in positions.items()}
    rows = table.filter(f"coalesce({', '.join(cells.values())}) IS NOT NULL")
    rating = cells.get("rating", "'1'")
    rows.project(
        f'{cells["user"]} AS "user", {cells["item"]} AS item, '
        f"CASE WHEN regexp_full_match({rating}, '{_NUMBER}') "
        f"THEN replace({rating}, ',', '.')::DOUBLE END AS rating"
    ).to_table("raw")
    bad = database.sql('FROM raw WHERE "user" IS NULL OR item IS NULL OR rating IS NULL LIMIT 1')
    return next(map(str, bad.fetchall()), None)


def _checked_rows(path: Path, layout: Layout) -> Iterator[list[str]]:
    for line, fields in records(path, layout.separator, layout.header_line, strict=True):
        if not any(field.strip() for field in fields):
            continue
        if problem := _fault(fields, layout):
            raise UserError(f"line {line} {problem}")
        yield [fields[position].strip() for position in layout.positions.values()]


def _fault(fields: list[str], layout: Layout) -> str | None:
    if re.search("[\udc80-\udcff]", "".join(fields)):
        return "is not UTF-8. Save the file as UTF-8."
    if len(fields) != layout.width:
        return (
            f"has {len(fields)} fields, not {layout.width}. "
            f"Mend the line; put a value that holds {layout.separator!r} in double quotes."
        )
    for role, position in layout.positions.items():
        value = fields[position].strip()
        if not value:
            return f"has no {role}. Fill it in, or remove the line."
        if role == "rating" and not re.fullmatch(_NUMBER, value, re.ASCII):
            return f"has the rating {value!r}. Write a plain number, such as 4.5."
    return None
