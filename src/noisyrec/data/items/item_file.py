"""Reading the public columns of a file that lists the items."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.data.attributes import read_by_id
from noisyrec.data.reading.columns import plain_name
from noisyrec.errors import UserError, naming, unknown


def read_items(
    file: Mapping[str, Any],
    columns: Mapping[str, str],
    public: Iterable[str] | None,
    scratch: Path | None = None,
) -> pd.DataFrame:
    """Return text by item id: the `public` columns under those names, or else all columns."""
    names = None if public is None else list(public)

    def wanted(found: list[str]) -> list[str]:
        if names is None:
            return [name for name in found if found.count(name) == 1]
        for name in names:
            if name == "item":
                raise UserError("`item` names the ids, and cannot be a feature. Rename the column.")
            if plain_name(name) not in found:
                raise UserError(f"`features` has an {unknown('column', name, found)}")
        return [plain_name(name) for name in names]

    if file["layout"].get("films"):
        films = _films(read_by_id(file, "item", {}, list, scratch))
        with naming(file["path"]):
            table = films[wanted(list(films))]
    else:
        table = read_by_id(file, "item", columns, wanted, scratch)
    return table.rename_axis("item").set_axis(table.columns if names is None else names, axis=1)


def _films(table: pd.DataFrame) -> pd.DataFrame:
    """MovieLens lists its films in three layouts: RecBole's, that of 100K and that of 1M."""
    if "release_year" in table:
        title, genres = table["movie_title"], table["class"].str.replace(" ", "|")
        year = table["release_year"].str.extract(r"^(\d{4})$")[0]
    else:
        title, year = table["title"], table["title"].str.extract(r".*\((\d{4})\)")[0]
        flags = table.loc[:, "unknown":] == "1" if "unknown" in table else None
        genres = (
            table["genres"]
            if flags is None
            else flags.apply(lambda row: "|".join(row.index[row]), axis=1)
        )
    return pd.DataFrame({"title": title, "genres": genres, "year": year.fillna("")})
