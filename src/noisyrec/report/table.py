"""A table for people, and how it is laid out as rows of text."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby, repeat, starmap
from typing import Any, NamedTuple

import pandas as pd

from noisyrec.analysis.results.keys import ALL, GROUP, HIGH, LOW, groups_of
from noisyrec.analysis.results.study import BY_EPSILON, NAMED, SPLIT, Study
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.report.labels import (
    Heading,
    epsilon_label,
    group_label,
    metric_label,
    metric_style,
    opening,
    privacy_label,
)

_KEY_LABELS = {
    "mechanism": "Privacy",
    "other": "Against",
    "epsilon": "ε",
    "metric": "Measure",
    "reranker": "Re-ranker",
}
# More models than this, side by side, would not fit a page.
MAX_MODELS_ACROSS = 3
BLANK, _PLAIN = "\N{EN DASH}", "plain list"
ENDS = ("ci_low", "ci_high")
# What can stand beside a figure: its interval, its test, and whether that marks it.
_BESIDE = (*ENDS, "p_value", "holds")


@dataclass(frozen=True)
class ReportTable:
    """A table of the report, which is also written as CSV, Markdown and LaTeX."""

    name: str
    title: str
    note: str
    # One row per combination of keys. Beside a column may stand `<name>_ci_low` and so on.
    data: pd.DataFrame
    keys: Sequence[str]
    columns: Mapping[str, Heading]
    models_across: bool = False
    # For a key or a column, what the reader is shown in place of the CSV file's values.
    shown: Mapping[str, Any] = field(default_factory=dict)
    # Further columns of the CSV file.
    also_stored: Sequence[str] = ()
    # On the page and in print, however long it is.
    starts_open: bool = False

    @property
    def empty(self) -> bool:
        return self.data.empty

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.note}".strip()

    def unrounded(self) -> pd.DataFrame:
        """Return the columns of the CSV file."""
        beside = self.data.filter([f"{name}_{one}" for name in self.columns for one in _BESIDE])
        return self.data[[*dict.fromkeys([*self.keys, *self.also_stored, *self.columns, *beside])]]


def with_intervals(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Make the data of a table, in which each `Interval` gets columns for its ends too."""

    def cells(name: str, value: Any) -> Iterable[tuple[str, Any]]:
        names = name, *(f"{name}_{end}" for end in ENDS)
        return zip(names, value, strict=True) if isinstance(value, Interval) else [(name, value)]

    return pd.DataFrame(dict(chain.from_iterable(starmap(cells, row.items()))) for row in rows)


def metric_table(
    study: Study,
    name: str,
    title: str,
    rows: pd.DataFrame,
    metrics: Sequence[str],
    keys: Sequence[str] = BY_EPSILON,
    note: str = "",
) -> ReportTable:
    """Turn rows like the summary's into a table with a column for each of the `metrics`.

    It is about all users, unless `group` is among the keys.
    """
    by_group = "group" in keys
    rows, distinct = (rows, [*keys, *GROUP[1:]]) if by_group else (of_all_users(rows), list(keys))
    rows = rows.set_axis(rows.groupby(distinct, sort=False, dropna=False).ngroup())

    def columns_of(metric: str) -> pd.DataFrame:
        names = {"value": metric} | {one: f"{metric}_{one}" for one in _BESIDE if one in rows}
        return rows.loc[rows["metric"] == metric, list(names)].rename(columns=names)

    data = rows.loc[~rows.index.duplicated(), distinct].join([*map(columns_of, metrics)])
    columns = {key: Heading(metric_label(study, key), metric_style(study, key)) for key in metrics}
    note = f"{note} {study.basis}{study.caveat * ('mechanism' in keys)}".strip()
    table = ReportTable(name, title, note, data, keys, columns)
    return with_sizes(table, rows) if by_group else table


def of_all_users(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the figures of all users, and each taste's PopLift as a metric such as poplift_U_low."""
    by_taste = (rows["metric"] == "poplift") & rows["group"].isin([LOW, HIGH])
    named = rows.assign(metric=rows["metric"].mask(by_taste, "poplift_" + rows["group"]))
    return named[by_taste | (rows["group"] == ALL)]


def with_sizes(table: ReportTable, summary: pd.DataFrame) -> ReportTable:
    """Add each group's number of users to a table, and a note on the small groups."""
    keys = [*SPLIT, *GROUP]
    sizes = summary[[*keys, "users", "small"]].drop_duplicates(keys)
    data = table.data.merge(sizes.assign(small=sizes["small"].map({True: "small", False: ""})))
    note = {"small": Heading("Note")} if sizes["small"].any() else {}
    return replace(
        table, data=data, columns={"users": Heading("Users", ","), **table.columns} | note
    )


class Entry(NamedTuple):
    value: str
    interval: str = ""
    # A difference that holds is shown in bold, with a star.
    marked: bool = False

    @classmethod
    def of(cls, figure: Interval, style: str, marked: bool = False) -> "Entry":
        """Format a figure with both ends of its interval, or with ± if they lie equally far."""
        value, low, high = figure
        if pd.isna(value) or value == math.inf:
            return cls(BLANK if pd.isna(value) else "∞")
        style = f"z{style}" if style.startswith(".") else style
        interval = "" if pd.isna(low) else f"[{low:{style}}, {high:{style}}]"
        if interval and math.isclose(high - value, value - low, rel_tol=1e-6, abs_tol=1e-12):
            interval = f"± {high - value:{style}}"
        return cls(format(value, style), interval, marked)

    def __str__(self) -> str:
        return f"{self.value}{'*' * self.marked} {self.interval}".rstrip()


@dataclass(frozen=True)
class Sheet:
    """A table that has been laid out as rows of text."""

    key_labels: list[str]
    # The value columns repeat under each of these; [""] if they stand once.
    spans: list[str]
    value_labels: list[str]
    rows: list[tuple[tuple[str, ...], list[Entry]]]

    @cached_property
    def _last(self) -> int:
        """The position of the last key that differs between rows."""
        places = range(len(self.key_labels))
        varying = (at for at in places if len({keys[at] for keys, _ in self.rows}) > 1)
        return max(varying, default=places[-1])

    @property
    def row_label(self) -> str:
        return self.key_labels[self._last]

    def blocks(self, start: int, count: int) -> list[tuple[str, list[tuple[str, list[Entry]]]]]:
        """Group some rows under headings. Only one key labels a row, which keeps it narrow."""

        def heading(row: tuple[tuple[str, ...], list[Entry]]) -> str:
            return " · ".join(key for at, key in enumerate(row[0]) if at != self._last)

        return [
            (text, [(keys[self._last], entries) for keys, entries in rows])
            for text, rows in groupby(self.rows[start : start + count], heading)
        ]

    def lines(self) -> list[list[str]]:
        """Return the rows as text, with a blank for each key that repeats the row above."""
        lines, above = [], ("",) * len(self.key_labels)
        for keys, entries in self.rows:
            shown = [
                "" if keys[: at + 1] == above[: at + 1] else key for at, key in enumerate(keys)
            ]
            lines.append([*shown, *map(str, entries)])
            above = keys
        return lines


def lay_out(table: ReportTable, display: Callable[[str], str] = str) -> Sheet:
    """Turn a table into rows of text. `display` gives the name that a reader is shown."""
    columns = {name: own.tolist() for name, own in table.data.assign(**table.shown).items()}
    keys = _keys_as_text(table, columns, display)
    across = table.models_across and len({*keys["model"]}) <= MAX_MODELS_ACROSS
    models = keys.pop("model") if across else [""]
    entries = zip(*(_entries(columns, *one) for one in table.columns.items()), strict=True)
    rows = list(zip(zip(*keys.values(), strict=True), map(list, entries), strict=True))
    spans = list(dict.fromkeys(models))
    if across:
        found = {(texts, model): own for (texts, own), model in zip(rows, models, strict=True)}
        missing = [Entry(BLANK)] * len(table.columns)
        rows = [
            (texts, [entry for model in spans for entry in found.get((texts, model), missing)])
            for texts in dict(rows)
        ]
    labels = [_KEY_LABELS.get(key, opening(key)) for key in keys]
    return Sheet(labels, spans, [heading.label for heading in table.columns.values()], rows)


def _keys_as_text(
    table: ReportTable, columns: Mapping[str, list[Any]], display: Callable[[str], str]
) -> dict[str, list[str]]:
    """Write each key for a reader. An epsilon joins its mechanism, and a weight its re-ranker."""
    keys = {key: [*map(display if key in NAMED else str, columns[key])] for key in table.keys}
    if "group" in keys and "group" not in table.shown:
        keys["group"] = [*map(group_label, groups_of(table.data))]
    if "mechanism" in keys:
        keys["mechanism"] = [*map(privacy_label, keys["mechanism"], columns["epsilon"])]
        del keys["epsilon"]
    elif "epsilon" in keys:
        keys["epsilon"] = [*map(epsilon_label, columns["epsilon"])]
    if keys.pop("reranker_weight", None):
        both = zip(keys["reranker"], columns["reranker_weight"], strict=True)
        keys["reranker"] = [
            _PLAIN if one == "none" else f"{one} {weight:g}" for one, weight in both
        ]
    # These two say nothing if all rows share them.
    if len({*keys.get("protocol", ())}) == 1:
        del keys["protocol"]
    if {*keys.get("reranker", ())} == {_PLAIN}:
        del keys["reranker"]
    return keys


def _entries(columns: Mapping[str, list[Any]], name: str, heading: Heading) -> Iterator[Entry]:
    ends = (columns.get(f"{name}_{end}", repeat(math.nan)) for end in ENDS)
    styles = columns.get(heading.style, repeat(heading.style))
    marks = (one is True for one in columns.get(f"{name}_holds", repeat(False)))
    return map(Entry.of, map(Interval, columns[name], *ends), styles, marks)
