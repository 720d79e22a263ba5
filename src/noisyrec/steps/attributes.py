"""Give each user of a split their groups, and each item its provider."""

import logging
from pathlib import Path

import pandas as pd

from noisyrec.checksums import verified
from noisyrec.data.attributes import read_attributes
from noisyrec.data.columns import find_column, plain_name
from noisyrec.data.groups import NA, groups_of
from noisyrec.data.split import Split
from noisyrec.errors import UserError, naming, unknown
from noisyrec.specs.reading import Attributes
from noisyrec.steps.task import Task

log = logging.getLogger(__name__)


def run(task: Task, spec: Attributes) -> None:
    files, columns, groups = [*map(vars, spec.files)], spec.columns, spec.groups
    index = Split(Path(spec.split)).everyone
    ids = {"user": pd.Index(index.users.to_pandas()), "item": pd.Index(index.items.to_pandas())}
    bins = {plain_name(name): edges for name, edges in spec.bins.items()}

    def group_columns(names: list[str]) -> list[str]:
        wanted = list(dict.fromkeys(map(plain_name, names if groups is None else groups)))
        for name in (*wanted, *bins):
            if name not in names:
                raise UserError(f"`groups` or `bins` has an {unknown('column', name, names)}")
        return wanted

    def provider_column(names: list[str]) -> list[str]:
        return [names[find_column("provider", names, columns)]]

    found = {role: pd.DataFrame(index=ids[role]) for role in ids}
    for role, wanted in (("user", group_columns), ("item", provider_column)):
        own = [file for file in files if file["part"] == role]
        if not own:
            continue
        table = pd.concat([read_attributes(file, role, columns, wanted, task.out) for file in own])
        for file in own:
            verified(file)
        with naming(own[0]["path"]):
            table = _for_ids(table, ids[role], role)
            if role == "user":
                found[role] = groups_of(table, bins, own[0]["layout"].get("decimal"), bool(groups))
            else:
                found[role] = table.set_axis(["provider"], axis=1).replace("", NA)
    found["user"].to_parquet(task.out / "groups.parquet")
    found["item"].to_parquet(task.out / "providers.parquet")


def _for_ids(table: pd.DataFrame, ids: pd.Index, role: str) -> pd.DataFrame:
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise UserError(f"{role} {twice!r} is in two of the attribute files. Keep one.")
    missing = ids.difference(table.index)
    if len(missing) == len(ids):
        raise UserError(
            f"none of its ids, such as {table.index[0]!r}, is in the data, which has {ids[0]!r}. "
            f"Name the right column as `columns: {{{role}_key: NAME}}`, or spell the ids alike."
        )
    if len(missing):
        log.warning(f"{len(missing):,} {role}s, such as {missing[0]!r}, have no attributes: {NA}")
    return table.reindex(ids, fill_value="")
