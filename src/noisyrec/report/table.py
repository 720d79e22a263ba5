"""A table for people, and how it is laid out as rows of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from noisyrec.evaluation.keys import ALL
from noisyrec.report.labels import MEASURES, epsilon_label

KEY_LABELS = {"epsilon": "ε", "reranker": "Re-ranker", "reranker_weight": "Weight"}
# Shown only where a study has more than one.
OPTIONAL_KEYS = ("protocol", "mechanism")
# More models than this, side by side, would not fit a page.
MAX_MODELS_ACROSS = 3
BLANK = "\N{EN DASH}"
ENDS = ("ci_low", "ci_high")


@dataclass(frozen=True)
class Column:
    label: str
    # A format spec, or the name of a column that holds one for each row.
    style: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    # One row per combination of keys. A column may have its interval in `<name>_ci_low` and so on.
    data: pd.DataFrame
    keys: Sequence[str]
    columns: Mapping[str, Column]
    models_across: bool = False

    def unrounded(self) -> pd.DataFrame:
        ends = [f"{name}_{end}" for name in self.columns for end in ENDS]
        return self.data[[*self.keys, *self.columns, *filter(self.data.__contains__, ends)]]


def measure_table(
    name: str,
    caption: str,
    summary: pd.DataFrame,
    wanted: Sequence[str],
    keys: Sequence[str],
    models_across: bool = False,
) -> Table:
    """A column for each of `MEASURES` that is wanted. With `group` as a key, for every group."""
    data = summary[list(keys)].drop_duplicates()
    for key in wanted:
        measure = MEASURES[key]
        of_group = ("group" in keys and measure.group == ALL) | (summary["group"] == measure.group)
        found = summary[(summary["metric"] == measure.metric) & of_group][[*keys, "value", *ENDS]]
        renamed = {"value": key} | {end: f"{key}_{end}" for end in ENDS}
        data = data.merge(found.rename(columns=renamed), how="left")
    columns = {key: Column(MEASURES[key].label, MEASURES[key].style) for key in wanted}
    return Table(name, caption, data, keys, columns, models_across)


@dataclass(frozen=True)
class Sheet:
    key_labels: list[str]
    # The value columns repeat under each of these; [""] if they stand once.
    spans: list[str]
    value_labels: list[str]
    # A key that repeats the row above is blank.
    rows: list[list[str]]


def lay_out(table: Table, intervals: bool = False) -> Sheet:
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
            _cell(row, name, row.get(column.style, column.style), intervals)
            for name, column in table.columns.items()
        ]
    rows, above, missing = [], ("",) * len(keys), [BLANK] * len(table.columns)
    for key, by_span in cells.items():
        shown = ["" if key[: at + 1] == above[: at + 1] else text for at, text in enumerate(key)]
        rows.append(shown + [text for span in spans for text in by_span.get(span, missing)])
        above = key
    labels = [KEY_LABELS.get(key, key.capitalize()) for key in keys]
    return Sheet(labels, spans, [column.label for column in table.columns.values()], rows)


def _cell(row: Mapping[str, Any], name: str, style: str, intervals: bool) -> str:
    if pd.isna(value := row[name]):
        return BLANK
    low, high = (row.get(f"{name}_{end}") for end in ENDS)
    margin = f" ± {max(high - value, value - low):{style}}" if intervals and pd.notna(low) else ""
    return format(value, style) + margin
