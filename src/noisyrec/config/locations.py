"""Find the files that hold a dataset, and say how each is to be read."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from noisyrec.config.datasets import DATASETS, FILM_FEATURES, BuiltIn, Download, Member
from noisyrec.config.source import FileLayout, Source
from noisyrec.data.reading.formats.archives import check_size, files_of, format_of, is_archive
from noisyrec.errors import UserError, no_such_file
from noisyrec.loading import load

DOWNLOADS = Path("results/_downloads")
WHOLE = "whole"
_ROW_KEYS = {
    *FileLayout.model_fields,
    *("feedback", "header", "decimal", "layout", "line_holds", "item_separator"),
    *("time_format", "zones", "unrated"),
}
# What the built-in files of interactions have in common.
_BUILT_IN = {"built_in": True, "item_separator": "", "time_format": "unix", "decimal": "."}


@dataclass(frozen=True)
class DataFile:
    path: Path
    # The source's settings that apply to this file, under their keys in the config.
    layout: dict[str, Any]
    # Where it is fetched from, if it is not the user's own copy.
    download: Download | None = None


@dataclass(frozen=True)
class DataFiles:
    dataset: str
    # WHOLE, or the parts of a ready-made split.
    rows: dict[str, DataFile]
    users: list[DataFile]
    items: list[DataFile]
    # The file that lists the catalogue, and the kinds of its public columns.
    catalogue: DataFile | None
    features: Mapping[str, str]


def data_files(dataset: str, source: Source) -> DataFiles:
    """Find a source's files, and give each the settings by which it is read."""
    place = f"sources.{dataset}"
    download = _download(dataset, source, place)
    if dataset not in DATASETS and not (source.path or source.train):
        raise UserError(f"{place}: add `path`, the file with the ratings.")
    if dataset not in DATASETS and source.items and source.row_filter():
        source = with_item_filters_moved(dataset, source, from_json=False)
    users, items = _own_files(source, place, "users"), _own_files(source, place, "items")
    films = None
    if dataset in DATASETS:
        whole, usual, films = _built_in(DATASETS[dataset], download, source, place)
        rows, users = {WHOLE: whole}, users or usual
    else:
        parts = {"path": WHOLE, "train": "train", "valid": "valid", "test": "test"}
        rows = {
            part: file for key, part in parts.items() for file in _own_files(source, place, key)
        }
    if (source.groups or source.bins) and not users:
        raise UserError(f"{place}: `groups` and `bins` need `users`, a file of user attributes.")
    if films and not (items and source.features):
        features = FILM_FEATURES if source.features is None else dict(source.features)
        films = replace(films, layout=films.layout | {"features": features})
        return DataFiles(dataset, rows, users, items, films, features)
    if source.features and not items:
        raise UserError(f"{place}: `features` names columns of `items`. Add that file.")
    # Another provider must not outdate the features.
    columns = {"columns": source.columns.named("item", "item_key")}
    catalogue = replace(items[0], layout=items[0].layout | columns) if items else None
    return DataFiles(dataset, rows, users, items, catalogue, dict(source.features or {}))


def with_item_filters_moved(dataset: str, source: Source, from_json: bool) -> Source:
    """Move each column of `where`, `drop` and `fill_down` that only `items` has to `item_file`.

    JSON has no header, so one user's keys could decide what moves. A JSON file's columns are
    therefore moved only with `from_json`, which `init` sets.
    """
    place = f"sources.{dataset}"
    [rows] = _own_files(source, place, "path" if source.path else "train")
    [items] = _own_files(source, place, "items")
    # Loaded only now: reading needs libraries that would slow down every start.
    is_moved = load("noisyrec.data.sources:columns_of_items_only")(rows, items, from_json)
    stays: dict[str, Any] = {}
    moved: dict[str, Any] = {}
    for key in ("where", "drop"):
        given = getattr(source, key)
        stays[key] = {name: values for name, values in given.items() if not is_moved(name)}
        if more := {name: values for name, values in given.items() if is_moved(name)}:
            moved[key] = more | getattr(source.item_file, key)
    if names := list(filter(is_moved, source.fill_down or ())):
        stays["fill_down"] = [name for name in source.fill_down or () if name not in names] or None
        moved["fill_down"] = [*names, *(source.item_file.fill_down or ())]
    return source.model_copy(
        update=stays | {"item_file": source.item_file.model_copy(update=moved)}
    )


def _own_files(source: Source, place: str, key: str) -> list[DataFile]:
    """Return the file that the source names under `key`, if it names one."""
    if not (path := getattr(source, key)):
        return []
    if key not in ("users", "items"):
        layout = source.model_dump(include=_ROW_KEYS, exclude_defaults=True)
        layout["columns"] = source.interaction_columns()
        return [DataFile(_existing(path, f"{place}.{key}"), layout)]
    role = key.removesuffix("s")
    layout = source.model_dump(include={"encoding", "decimal"}, exclude_defaults=True)
    layout |= {"quotes": bool(source.quotes), "columns": source.columns.named(role, f"{role}_key")}
    if names := getattr(source, f"{role}_columns"):
        layout |= {"names": names, "header": False}
    if key == "items":
        own = source.item_file.model_dump(exclude_unset=True, exclude_none=True)
        layout |= own | {"item_file": own, "features": dict(source.features or {})}
        layout["columns"] |= source.columns.named("provider")
    return [DataFile(_existing(path, f"{place}.{key}"), layout)]


def _download(dataset: str, source: Source, place: str) -> Download | None:
    """Return where a dataset is fetched from, or None if its files are on this machine."""
    origin = DATASETS[dataset].origin if dataset in DATASETS and not source.path else None
    usual = origin if isinstance(origin, Download) else None
    if not (source.url or source.checksum):
        return usual
    if not (usual and usual.checksum):
        raise UserError(
            f"{place}: `url` and `checksum` are for a built-in dataset that noisyrec downloads. "
            "Remove them, and name your file as `path`."
        )
    checksum = source.checksum or usual.checksum
    # Other content has a folder of its own, so that it never stands in for the publisher's.
    folder = "" if checksum == usual.checksum else f"{checksum[-16:]}/"
    return Download(source.url or usual.url, checksum, folder + usual.filename)


def _built_in(
    known: BuiltIn, download: Download | None, source: Source, place: str
) -> tuple[DataFile, list[DataFile], DataFile | None]:
    """Return the files of its rows, its users and its films."""
    keys = {"train", "feedback", "header", "layout", "item_separator", "separator", "skip_lines"}
    fixed = sorted(source.model_fields_set & keys)
    if fixed or source.interaction_columns():
        key = fixed[0] if fixed else "columns"
        raise UserError(f"{place}: remove `{key}`; a built-in dataset's layout is known.")
    if download:
        path = DOWNLOADS / download.filename
        path = path if download.checksum else path / known.rows.filename
    else:
        path = expanded(source.path) if source.path else known.origin()  # type: ignore[operator]
        path = _existing(path / known.rows.filename if path.is_dir() else path, f"{place}.path")
    of_rows = _BUILT_IN | source.row_filter() | {"feedback": known.feedback}
    if path.suffix == ".inter":
        tabs = {"built_in": True, "separator": "\t", "skip_lines": 0}
        users = [DataFile(path.with_suffix(".user"), tabs)]
        films = DataFile(path.with_suffix(".item"), tabs | {"films": True})
        has_films = known.films and films.path.is_file()
        return (
            DataFile(path, tabs | of_rows | {"quotes": False}),
            [file for file in users if file.path.is_file()],
            films if has_films else None,
        )

    def locate(member: Member) -> DataFile:
        holder = path if is_archive(path) or member is known.rows else path.parent / member.filename
        layout = (of_rows if member is known.rows else _BUILT_IN) | {"member": member.filename}
        if member is known.films:
            layout |= {"films": True, "encoding": member.encoding}
        keys = ("separator", "fields", "header", "labels")
        return DataFile(holder, layout | {key: getattr(member, key) for key in keys}, download)

    users = [locate(member) for member in known.users]
    listed = locate(known.films) if known.films else None
    listed = listed if listed and (download or listed.path.is_file()) else None
    return locate(known.rows), [file for file in users if download or file.path.is_file()], listed


def expanded(path: Path) -> Path:
    # `Path.expanduser` would fail on a file called ~old.csv, since no user has that name.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _existing(path: Path, place: str) -> Path:
    path = expanded(path)
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{place}: {no_such_file(path)}")
    if path.is_dir() and (problem := _why_no_parts(path)):
        raise UserError(f"{place}: {path.absolute()} {problem}")
    check_size(sum(file.stat().st_size for file in files_of(path)), f"{place}: {path}")
    return path


def _why_no_parts(folder: Path) -> str | None:
    if (folder / "_delta_log").exists():
        return "is a Delta table, whose folder keeps deleted rows too. Export it as Parquet."
    files = files_of(folder)
    formats = {format_of(file) for file in files}
    # Parts differ in their numbers alone, unlike train.csv and test.csv.
    stems = {re.sub(r"^part-.*|[\da-f-]{32,}|\d+", "", file.name) for file in files}
    if formats == {"Parquet"} or (formats in ({"text"}, {"JSON"}) and len(stems) == 1):
        return None
    return (
        "is a folder. Name the file, or a folder that holds only the parts of one table, "
        "such as part-0.csv and part-1.csv."
    )
