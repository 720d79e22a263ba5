"""A table for people, and how it is laid out as rows of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from noisyrec.report.labels import epsilon_label

KEY_LABELS = {"epsilon": "ε"}
# Shown only where a study has more than one.
OPTIONAL_KEYS = ("protocol", "mechanism")
# More models than this, side by side, would not fit a page.
MAX_MODELS_ACROSS = 3


@dataclass(frozen=True)
class Column:
    label: str
    # A format spec, or the name of a column that holds one for each row.
    style: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    # One row per combination of keys. The CSV file holds this, unrounded.
    data: pd.DataFrame
    keys: Sequence[str]
    columns: Mapping[str, Column]
    models_across: bool = False


@dataclass(frozen=True)
class Sheet:
    key_labels: list[str]
    # The value columns repeat under each of these; [""] if they stand once.
    spans: list[str]
    value_labels: list[str]
    # A key that repeats the row above is blank.
    rows: list[list[str]]


def lay_out(table: Table) -> Sheet:
    data = table.data
    keys = [
        key
        for key in table.keys
        if key not in OPTIONAL_KEYS or data.loc[data[key] != "none", key].nunique() > 1
    ]
    across = table.models_across and data["model"].nunique() <= MAX_MODELS_ACROSS
    spans = list(data["model"].unique()) if across else [""]
    if across:
        keys.remove("model")
    cells: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for row in data.to_dict("records"):
        key = tuple(epsilon_label(row[key]) if key == "epsilon" else str(row[key]) for key in keys)
        cells.setdefault(key, {})[row["model"] if across else ""] = [
            "–" if pd.isna(row[name]) else format(row[name], row.get(column.style, column.style))  # noqa: RUF001
            for name, column in table.columns.items()
        ]
    rows, above = [], ("",) * len(keys)
    for key, by_span in cells.items():
        shown = ["" if key[: at + 1] == above[: at + 1] else text for at, text in enumerate(key)]
        rows.append(shown + [text for span in spans for text in by_span[span]])
        above = key
    labels = [KEY_LABELS.get(key, key.capitalize()) for key in keys]
    return Sheet(labels, spans, [column.label for column in table.columns.values()], rows)
