"""Reading the users' groups and the items' providers from their files of attributes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from noisyrec.data.groups import NA, groups_of
from noisyrec.data.items.item_file import open_items, read_item_file
from noisyrec.data.items.matching import MANY_MISSING, best_respelling, mismatch
from noisyrec.data.items.suggestions import popularity_warnings
from noisyrec.data.reading.columns import find_column, matches, plain_name, position_of
from noisyrec.data.reading.layout import File
from noisyrec.data.reading.opening import id_column, open_by_id
from noisyrec.errors import UserError, naming, unknown


def read_groups(
    files: Sequence[File],
    users: pd.Index,
    groups: Sequence[str] | None,
    bins: Mapping[str, Sequence[float]],
    scratch: Path | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Return each user's group in each attribute, and warnings."""
    bins = {plain_name(name): edges for name, edges in bins.items()}
    table = pd.concat([_read_users(file, groups, list(bins), scratch) for file in files])
    with naming(files[0].path):
        if table.index.has_duplicates:
            twice = table.index[table.index.duplicated()][0]
            raise UserError(f"user {twice!r} is in two of the attribute files. Keep one.")
        if not users.isin(table.index).any():
            raise UserError(
                f"none of its ids, such as {table.index[0]!r}, is in the data, which has "
                f"{users[0]!r}. Name the right column as `columns: {{user_key: NAME}}`, or spell "
                "the ids alike."
            )
        decimal = files[0].layout.get("decimal")
        found, more = groups_of(table.reindex(users, fill_value=""), bins, decimal, bool(groups))
    return found, _unlisted("user", users, table.index) + more


def read_providers(
    file: File, sizes: pd.Series, scratch: Path | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return each item's provider, if the file has such a column, and warnings about the file.

    `sizes` has each item's number of rows, by its id.
    """
    columns, kinds, items = file.layout.get("columns", {}), file.layout["features"], sizes.index
    with open_items(file, scratch=scratch, names_only=True) as (_, names):
        names[id_column("item", names, columns)] = ""
        named = "provider" in columns and [find_column("provider", names, columns)]
        provider = [plain_name(names[at]) for at in named or matches("provider", names, {})[:1]]
    try:
        read = read_item_file(file, list(dict.fromkeys([*kinds, *provider])), scratch)
    except UserError:
        if named or not provider:
            raise
        read, provider = read_item_file(file, list(kinds), scratch), []  # Nobody asked for it.
    table, listed = read.table, read.table.index.union(read.left_out)
    missing = 1 - items.isin(listed).mean()
    if missing == 1:
        raise UserError(f"{file.path}: none of its ids is in the data. {mismatch(items, listed)}")
    warnings = [*read.warnings, *popularity_warnings(table, kinds, sizes)]
    if missing >= MANY_MISSING or best_respelling(items, listed):
        warnings.append(
            f"The items file lacks {missing:.0%} of the items. {mismatch(items, listed)}"
        )
    elif provider:
        warnings += _unlisted("item", items, listed)
    return table[provider].reindex(items, fill_value="").replace("", NA), warnings


def _unlisted(role: str, ids: pd.Index, listed: pd.Index) -> list[str]:
    missing = ids.difference(listed)
    return [
        f"{len(missing):,} of {len(ids):,} {role}s, such as {one!r}, have no attributes, and count "
        f"as {NA}."
        for one in missing[:1]
    ]


def _read_users(
    file: File, groups: Sequence[str] | None, binned: Sequence[str], scratch: Path | None
) -> pd.DataFrame:
    """Return text by user id, in the columns `groups` or else in all. Names are in lower case."""
    labels = file.layout.get("labels", {})
    with open_by_id(file, "user", scratch=scratch) as (table, header):
        key = id_column("user", header, file.layout.get("columns", {}))
        names = ["" if at == key else plain_name(name) for at, name in enumerate(header)]
        known = [*filter(None, names), *labels]
        picked = list(dict.fromkeys(known if groups is None else map(plain_name, groups)))
        for name in (*picked, *binned):
            if name not in known:
                raise UserError(f"`groups` or `bins` has an {unknown('column', name, known)}")
        read = {
            name: position_of("groups", name, names, {}) for name in picked if name not in labels
        }
        cells = table.read([key, *read.values()])
        rows = pd.DataFrame({at: one.series() for at, one in cells.items()}).drop_duplicates()
        for bad, problem in (
            (rows[key] == "", "has no user. Fill it in, or remove the line."),
            (rows[key].duplicated(), "repeats an earlier user with other values. Keep one."),
        ):
            if bad.any():
                raise UserError(f"{table.place_of(rows[bad].iloc[0].to_dict())} {problem}")
    # An accent may be part of its letter, or a character of its own.
    values = {name: rows[at].str.normalize("NFC") for name, at in read.items()}
    return pd.DataFrame(values, rows.index).set_axis(rows[key]).assign(**labels)[picked]
