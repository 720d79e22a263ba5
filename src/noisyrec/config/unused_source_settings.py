"""Find the settings of a source that have no effect on it, so that each gets a notice."""

from collections.abc import Callable, Iterator

from noisyrec.config.locations import DataFiles
from noisyrec.config.source import Source
from noisyrec.data.reading.formats.archives import format_of, is_archive

# The formats that each key acts on.
_FORMATS = {
    "quotes": {"text"},
    "separator": {"text"},
    "skip_lines": {"text", "a workbook"},
    "rows_under": {"JSON", "XML", "text"},
    "header": {"text", "a workbook", "a SciPy matrix"},
    "layout": {"text", "a workbook"},
    "encoding": {"text", "JSON"},
    "decimal": {"text", "JSON", "a workbook"},
    "sheet": {"a workbook"},
    "row_names": {"text", "a workbook"},
}


def settings_without_effect(
    source: Source, files: DataFiles, timed: bool, feedback: Callable[[], str]
) -> list[str]:
    """Name each setting that has no effect. `timed` says whether a protocol reads the times."""
    given = source.model_dump(exclude_defaults=True)
    keys = {*given, *(f"columns.{role}" for role in given.get("columns", ()))}
    return [
        f"`{key}` has no effect {reason}."
        for key, reason in _reasons(source, files, timed, feedback)
        if key in keys
    ]


def _reasons(
    source: Source, files: DataFiles, timed: bool, feedback: Callable[[], str]
) -> Iterator[tuple[str, str]]:
    rows, attributes = list(files.rows.values()), [*files.users, *files.items]
    for key, formats in _FORMATS.items():
        reached = rows + attributes if key in ("quotes", "encoding", "decimal") else rows
        # Only a user's own files take settings, and an archive's format is not known from outside.
        own = [file.path for file in reached if "built_in" not in file.layout]
        if not any(is_archive(path) or format_of(path) in formats for path in own):
            yield key, f"on {format_of(own[0]) if own else 'a built-in dataset'}"
    if not timed:
        for key in ("columns.time", "columns.order", "time_format", "zones", "repeats"):
            yield key, "without the protocol temporal or next-item"
    elif "built_in" in rows[0].layout:
        yield from ((key, "on a built-in dataset") for key in ("time_format", "zones"))
    if not source.users:
        yield from ((key, "without `users`") for key in ("columns.user_key", "user_columns"))
    if not source.items:
        for key in ("columns.item_key", "columns.provider", "item_columns", "item_file"):
            yield key, "without `items`"
    if source.groups == []:
        yield "users", "with `groups: []`"
    if source.groups is not None:
        used = {name.casefold() for name in source.groups}
        if unused := [name for name in source.bins if name.casefold() not in used]:
            yield "bins", f"on {unused[0]!r}, which is not under `groups`"
    if source.layout == "lists":
        for key in ("header", "row_names", "columns.user", "columns.item"):
            yield key, "with `layout: lists`"
    else:
        yield "line_holds", "without `layout: lists`"
    if not source.header:
        yield "row_names", "without a header"
    if not source.fill_down:
        yield "fill_within", "without `fill_down`"
    on_scores = {"unrated": source.unrated, "threshold": source.threshold not in (None, "none")}
    for key, is_set in on_scores.items():
        if is_set and not source.columns.named("rating", "count") and feedback() == "events":
            yield key, "on bare events, where every pair is a positive"
