"""Reading files of user or item attributes."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.data.groups import NA, groups_of
from noisyrec.data.reading.columns import find_column, listed, matches, plain_name
from noisyrec.data.reading.formats.any_file import open_table
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.shapes import is_data
from noisyrec.errors import UserError, naming, unknown

Files = Sequence[Mapping[str, Any]]


def read_groups(
    files: Files,
    users: pd.Index,
    columns: Mapping[str, str],
    groups: Sequence[str] | None,
    bins: Mapping[str, Sequence[float]],
    scratch: Path | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Each user's group in each attribute, and warnings."""
    bins = {plain_name(name): edges for name, edges in bins.items()}

    def wanted(names: list[str]) -> list[str]:
        chosen = list(dict.fromkeys(map(plain_name, names if groups is None else groups)))
        for name in (*chosen, *bins):
            if name not in names:
                raise UserError(f"`groups` or `bins` has an {unknown('column', name, names)}")
        return chosen

    table, warnings = _for_ids(files, users, "user", columns, wanted, scratch)
    with naming(files[0]["path"]):
        found, more = groups_of(table, bins, files[0]["layout"].get("decimal"), bool(groups))
    return found, warnings + more


def read_providers(
    files: Files, items: pd.Index, columns: Mapping[str, str], scratch: Path | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Each item's provider, if the file has that column, under its name there; and warnings."""

    def wanted(names: list[str]) -> list[str]:
        if "provider" not in columns and not matches("provider", names, columns):
            return []
        return [names[find_column("provider", names, columns)]]

    table, warnings = _for_ids(files, items, "item", columns, wanted, scratch)
    return table.replace("", NA), warnings if len(table.columns) else []


def _for_ids(
    files: Files,
    ids: pd.Index,
    role: str,
    columns: Mapping[str, str],
    wanted: Callable[[list[str]], Sequence[str]],
    scratch: Path | None,
) -> tuple[pd.DataFrame, list[str]]:
    table = pd.concat([read_by_id(file, role, columns, wanted, scratch) for file in files])
    with naming(files[0]["path"]):
        if table.index.has_duplicates:
            twice = table.index[table.index.duplicated()][0]
            raise UserError(f"{role} {twice!r} is in two of the attribute files. Keep one.")
        missing = ids.difference(table.index)
        if len(missing) == len(ids):
            raise UserError(
                f"none of its ids, such as {table.index[0]!r}, is in the data, which has "
                f"{ids[0]!r}. Name the right column as `columns: {{{role}_key: NAME}}`, or spell "
                "the ids alike."
            )
    warnings = [
        f"{len(missing):,} of {len(ids):,} {role}s, such as {one!r}, have no attributes, and count "
        f"as {NA}."
        for one in missing[:1]
    ]
    return table.reindex(ids, fill_value=""), warnings


def read_by_id(
    file: Mapping[str, Any],
    role: str,
    columns: Mapping[str, str],
    wanted: Callable[[list[str]], Sequence[str]],
    scratch: Path | None,
) -> pd.DataFrame:
    """Text by id, in the columns that `wanted` picks from the file's. Names are in lower case.

    The ids are in the column that `columns` gives for `<role>_key`, or else for `role`, or in one
    with a usual name.
    """
    key, layout = f"{role}_key", file["layout"]

    def chosen(names: Sequence[str]) -> Mapping[str, str]:
        # The number of a column of the interactions says nothing of this file.
        is_named = key not in columns and not columns.get(role, "0").isdecimal()
        return {key: columns[role]} if is_named and matches(role, names, columns) else columns

    def recognised(names: Sequence[str]) -> int:
        return bool(matches(key, names, chosen(names))) and not columns.get(key, "").isdecimal()

    with naming(file["path"]), tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = open_table(Path(file["path"]), Path(folder), layout, recognised)
        header = _header(table, layout.get("names"), role, recognised(table.names) > 0)
        at_id = find_column(key, header, chosen(header))
        names = ["" if at == at_id else plain_name(name) for at, name in enumerate(header)]
        labels = layout.get("labels", {})
        picked = wanted([*filter(None, names), *labels])
        read = [name for name in picked if name not in labels]
        for name in read:
            if names.count(name) > 1:
                raise UserError(f"two columns are called {name!r}. Rename one.")
        positions = [at_id, *map(names.index, read)]
        cells = [one.texts.take(one.codes).to_pandas() for one in table.read(positions).values()]
        rows = pd.concat(cells, axis=1, keys=positions).drop_duplicates()
        for bad, problem in (
            (rows[at_id] == "", f"has no {role}. Fill it in, or remove the line."),
            (rows[at_id].duplicated(), f"repeats an earlier {role} with other values. Keep one."),
        ):
            if bad.any():
                raise UserError(f"{table.place_of(rows[bad].iloc[0].to_dict())} {problem}")
    # An accent may be part of its letter, or a character of its own.
    values = {
        name: rows[at].str.normalize("NFC") for name, at in zip(read, positions[1:], strict=True)
    }
    return pd.DataFrame(values, rows.index).set_axis(rows[at_id]).assign(**labels)[list(picked)]


def _header(table: Table, given: Sequence[str] | None, role: str, has_id: bool) -> Sequence[str]:
    """`given` names the first columns of a file without a header."""
    if table.layout is None:
        return table.names
    if given:
        first = [plain_name(cell) for row in table.sample[:1] for cell in row]
        if len(given) > len(table.names):
            raise UserError(
                f"it has {len(table.names)} columns, fewer than `{role}_columns` names."
            )
        if set(first) & set(map(plain_name, filter(None, given))):
            raise UserError(f"it has a header, {listed(first)}. Remove `{role}_columns`.")
        return given
    if not has_id and is_data(table.names, table.sample):
        example = "user, age, gender" if role == "user" else "item, provider"
        raise UserError(
            f"it starts with {listed(table.names)}, which is no header. Name its columns in their "
            f"order, such as `{role}_columns: [{example}]`."
        )
    return table.names
