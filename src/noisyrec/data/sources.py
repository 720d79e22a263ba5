"""Loading a source: its rows, and its items. The steps, `init` and a release all come here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyrec.data.index import Index, in_hash_order
from noisyrec.data.interactions import Entries, Interactions
from noisyrec.data.items.item_file import open_items, read_item_file
from noisyrec.data.reading import warning_signs
from noisyrec.data.reading.columns import (
    USUAL_NAMES,
    interaction_columns,
    matches,
    plain_name,
    shown,
)
from noisyrec.data.reading.formats.table import Column
from noisyrec.data.reading.interaction_files import read_file
from noisyrec.data.reading.layout import File, config_lines
from noisyrec.data.reading.opening import open_interactions
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.reading.times import look_like_times
from noisyrec.errors import UserError


class SourceFiles(Protocol):
    @property
    def dataset(self) -> str: ...

    @property
    def rows(self) -> Mapping[str, File]: ...

    @property
    def items(self) -> Sequence[File]: ...

    @property
    def catalogue(self) -> File | None: ...


def load_source(
    files: SourceFiles, *, timed: bool = False, strict: bool = False, public: bool = False
) -> tuple[Interactions, pd.DataFrame | None]:
    """Load a source's rows, and the features of its items if it has a file of them.

    With `strict`, nothing is guessed, so each user's rows follow from their own lines alone. With
    `public`, the items file is refused where it can be seen to be made of users' rows.
    """
    data = load_rows(files.rows.values(), timed=timed, strict=strict)
    guesses, table = data.guesses, None
    if file := files.catalogue:
        if public:
            _refuse_users_rows(file, files.rows.values(), data)
        items = read_item_file(file, list(file.layout["features"]), strict=strict and not public)
        guesses, table = with_guesses(guesses, items.guesses), items.table.sort_index()
        table.attrs["left_out"] = items.left_out
    if strict and guesses:
        layouts = [one.layout for one in (*files.rows.values(), *files.items)]
        raise UserError(_open_settings(files.dataset, guesses, layouts))
    return data, table


def load_rows(files: Iterable[File], *, timed: bool = False, **options: Any) -> Interactions:
    """Load the interactions of one file, or of the files of a ready-made split.

    With `timed`, their times or order are read too. The `options` are those of a `Layout`.
    """
    files = list(files)
    row_filter = RowFilter(files[0].layout)
    read = [read_file(file, row_filter, timed, **options) for file in files]
    if len({one.feedback for one in read}) > 1:
        kinds = (f"{file.path} holds {one.feedback}" for file, one in zip(files, read, strict=True))
        raise UserError(
            f"{', '.join(kinds)}. Give them the same columns, or set `feedback: events`."
        )
    user_ids, users = _numbered([one.users for one in read])
    item_ids, items = _numbered([one.items for one in read])
    n_users = len(pa.concat_arrays([one.everyone for one in read]).unique())
    origins = np.arange(len(files), dtype=np.int8).repeat([len(one.users.codes) for one in read])
    numbers = {key: np.concatenate([one.numbers[key] for one in read]) for key in read[0].numbers}
    warnings = [*(warning for one in read for warning in one.warnings), *row_filter.warnings()]
    guesses = {key: value for one in read for key, value in one.guesses.items()}
    data = Interactions(
        Index(user_ids, item_ids),
        Entries(users, items, numbers["value"], origins),
        read[0].feedback,
        numbers.get("time"),
        read[0].understood,
        dict(row_filter.dropped),
        n_users - len(user_ids),
        list(dict.fromkeys(warnings)),
        np.unique(numbers["order"], return_inverse=True)[1] if "order" in numbers else None,
        guesses,
        [key for one in read for key, value in one.guesses.items() if value != guesses[key]],
    )
    del read
    data.warnings.extend(warning_signs.of_rows(data, row_filter))
    return data


def load_items(file: File, *, scratch: Path | None = None) -> pd.DataFrame:
    """Load the columns that `features` names, as text by item id, in the order of the ids."""
    return read_item_file(file, list(file.layout["features"]), scratch).table.sort_index()


def feedback_of(file: File) -> str:
    """Say from its header alone whether a file holds `ratings`, `counts` or `events`."""
    with open_interactions(file, names_only=True) as (table, _):
        return interaction_columns(table.names, file.layout.get("columns", {}), None)[1]


def find_clock(file: File) -> dict[str, str]:
    """Find a column of times, or else one of places in each user's history, by the first rows."""
    with open_interactions(file, names_only=True) as (table, _):
        columns, names = file.layout["columns"], table.names
        roles = ("user", "item", "rating", "count")
        taken = [at for role in roles for at in matches(role, names, columns)]
        names = ["" if at in taken else name for at, name in enumerate(names)]
        alike = [at for at, name in enumerate(names) if look_like_times(name, table.sample_of(at))]
        # A column that is only called `time` may hold how long a user watched.
        named = [at for at in matches("time", names, {}) if not _are_small(table.sample_of(at))]
    found = {"time": [*named, *alike], "order": matches("order", names, {})}
    return next(({role: names[at]} for role in found for at in found[role] if names[at]), {})


def _are_small(texts: list[str]) -> bool:
    return all(text.replace(".", "").isdecimal() and len(text.split(".")[0]) < 5 for text in texts)


def columns_of_items_only(rows: File, items: File, from_json: bool) -> Callable[[str], bool]:
    """Return a test of whether a name is that of a column of `items`, and of none of `rows`."""
    with open_interactions(rows, names_only=True) as (table, _):
        has_header = table.dialect or table.decimal or from_json
        taken = {*map(plain_name, table.names), *USUAL_NAMES}
    with open_items(items, names_only=True) as (_, names):
        own = set(map(plain_name, names)) - taken if has_header else set()
    return lambda name: plain_name(name) in own


def with_guesses(settings: Mapping[str, Any], guesses: Mapping[str, Any]) -> dict[str, Any]:
    """Add guesses to a source's settings. Those under `columns` and `item_file` join the others."""
    nested = settings.keys() & guesses.keys() & {"columns", "item_file"}
    return {**settings, **guesses, **{key: settings[key] | guesses[key] for key in nested}}


def _open_settings(
    dataset: str, guesses: dict[str, Any], given: Sequence[Mapping[str, Any]]
) -> str:
    """Print `columns` and `item_file` whole, so that the lines can replace those of the config."""
    columns = {role: name for layout in given for role, name in layout.get("columns", {}).items()}
    known = {"columns": columns, "item_file": given[-1].get("item_file", {})}
    lines = with_guesses({key: known[key] for key in known if key in guesses}, guesses)
    return (
        "A release guesses nothing, since one user's lines could change a guess, and with it "
        "everyone's rows. Check these lines, and put them into the config, in place of any that "
        f"have the same key:\nsources:\n  {dataset}:\n" + "\n".join(config_lines(lines, "    "))
    )


def _refuse_users_rows(catalogue: File, rows: Iterable[File], data: Interactions) -> None:
    fix = "Name a list of your products as `items`, or set `release: {public_catalogue: false}`."
    if catalogue.layout.get("built_in"):
        return
    if any(Path(catalogue.path).samefile(file.path) for file in rows):
        raise UserError(f"{catalogue.path} is the ratings file, so it is not public. {fix}")
    with open_items(catalogue) as (table, names):
        named = {"user": data.understood.columns["user"]}
        for at in (*matches("user", names, named), *matches("user", names, {})):
            cells = pa.array(filter(None, table.sample_of(at)), pa.string())
            if 2 * pd.Index(cells).isin(data.index.users.to_pandas()).sum() > len(cells):
                raise UserError(
                    f"its column {shown(names[at])} names users, so it is not public. {fix}"
                )


def _numbered(columns: Sequence[Column]) -> tuple[Any, np.ndarray]:
    whole = Column.joined([column.encoded() for column in columns])
    ids, numbers = in_hash_order(whole.texts)
    return ids, numbers[whole.codes]
