"""Reading a file of user or item attributes."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.data.columns import find_column, matches, plain_name
from noisyrec.data.tables import open_table
from noisyrec.errors import UserError, naming


def read_attributes(
    file: Mapping[str, Any],
    role: str,
    columns: Mapping[str, str],
    wanted: Callable[[list[str]], Sequence[str]],
    scratch: Path | None = None,
) -> pd.DataFrame:
    """Text by id, in the columns that `wanted` picks from the file's. Names are in lower case.

    The ids are in the column that `columns` gives for `<role>_key`, or else for `role`, or in one
    with a usual name.
    """
    key = f"{role}_key"

    def chosen(names: Sequence[str]) -> Mapping[str, str]:
        as_in_the_rows = key not in columns and role in columns and matches(role, names, columns)
        return {key: columns[role]} if as_in_the_rows else columns

    def recognised(names: Sequence[str]) -> int:
        return bool(matches(key, names, chosen(names)))

    with naming(file["path"]), tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = open_table(Path(file["path"]), Path(folder), file["layout"], recognised)
        at_id = find_column(key, table.names, chosen(table.names))
        names = ["" if at == at_id else plain_name(name) for at, name in enumerate(table.names)]
        labels = file["layout"].get("labels", {})
        picked = wanted([*filter(None, names), *labels])
        read = [name for name in picked if name not in labels]
        for name in read:
            if names.count(name) > 1:
                raise UserError(f"two columns are called {name!r}. Rename one.")
        positions = [at_id, *map(names.index, read)]
        cells = [column.texts.take(column.codes).to_pandas() for column in table.read(positions)]
        rows = pd.concat(cells, axis=1, keys=positions).drop_duplicates()
        for bad, problem in (
            (rows[at_id] == "", f"has no {role}. Fill it in, or remove the line."),
            (rows[at_id].duplicated(), f"repeats an earlier {role} with other values. Keep one."),
        ):
            if bad.any():
                raise UserError(f"{table.place_of(rows[bad].iloc[0].to_dict())} {problem}")
    return rows.set_index(at_id).set_axis(read, axis=1).assign(**labels)[list(picked)]
