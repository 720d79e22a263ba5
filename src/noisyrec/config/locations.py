"""Which files hold a dataset, and how each is to be read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyrec.config.datasets import DATASETS, FILM_FEATURES, BuiltIn, Download, Member
from noisyrec.config.source import Source
from noisyrec.data.reading.formats.archives import check_size, files_of, format_of, is_archive
from noisyrec.errors import UserError, no_such_file

DOWNLOADS = Path("results/_downloads")
WHOLE = "whole"


@dataclass(frozen=True)
class DataFile:
    path: Path
    # How `data.formats.open_table` is to read it.
    layout: dict[str, Any]
    # Where it is fetched from, if it is not the user's own copy.
    download: Download | None = None


@dataclass(frozen=True)
class DataFiles:
    # WHOLE, or the parts of a ready-made split.
    rows: dict[str, DataFile]
    users: list[DataFile]
    items: list[DataFile]
    # The file that lists the catalogue, and the kinds of its public columns.
    catalogue: DataFile | None
    features: Mapping[str, str]


def data_files(dataset: str, source: Source) -> DataFiles:
    place = f"sources.{dataset}"

    def own(key: str, **layout: Any) -> list[DataFile]:
        path = getattr(source, key)
        layout |= {"quotes": source.quotes, "decimal": source.decimal}
        layout |= source.model_dump(include={"encoding"}, exclude_defaults=True)
        return [DataFile(_existing(path, f"{place}.{key}"), layout)] if path else []

    def attributes(key: str, names: list[str] | None) -> list[DataFile]:
        return own(key, names=names, header=False) if names else own(key)

    users = attributes("users", source.user_columns)
    films = None
    if dataset in DATASETS:
        whole, usual, films = _built_in(DATASETS[dataset], source, place)
        rows, users = {WHOLE: whole}, users or usual
    else:
        parts = {"path": WHOLE, "train": "train", "valid": "valid", "test": "test"}
        keys = {"sheet", "time_format", "zones", "item_separator"}
        layout = source.model_dump(include=keys, exclude_none=True)
        layout |= {"lists": True} if source.layout == "lists" else {"header": source.header}
        # A matrix does not say what its values are.
        if source.feedback == "counts" or source.columns.count:
            layout["values"] = "count"
        elif source.feedback or source.columns.rating:
            layout["values"] = "rating"
        rows = {part: file for key, part in parts.items() for file in own(key, **layout)}
    if not rows:
        raise UserError(f"{place}: add `path`, the file with the ratings.")
    if (source.groups or source.bins) and not users:
        raise UserError(f"{place}: `groups` and `bins` need `users`, a file of user attributes.")
    items = attributes("items", source.item_columns)
    if films and not (items and source.features):
        features = FILM_FEATURES if source.features is None else dict(source.features)
        return DataFiles(rows, users, items, films, features)
    if source.features and not items:
        raise UserError(f"{place}: `features` names columns of `items`. Add that file.")
    return DataFiles(rows, users, items, items[0] if items else None, dict(source.features or {}))


def _built_in(
    known: BuiltIn, source: Source, place: str
) -> tuple[DataFile, list[DataFile], DataFile | None]:
    """Return the files of its rows, its users and its films."""
    fixed = sorted(
        source.model_fields_set & {"train", "feedback", "header", "layout", "item_separator"}
    )
    if fixed or source.interaction_columns():
        key = fixed[0] if fixed else "columns"
        raise UserError(f"{place}: remove `{key}`; a built-in dataset's layout is known.")
    download = known.origin if isinstance(known.origin, Download) and not source.path else None
    if download:
        path = DOWNLOADS / download.filename
        path = path if download.checksum else path / known.rows.filename
    else:
        path = source.path.expanduser() if source.path else known.origin()  # type: ignore[operator]
        path = _existing(path / known.rows.filename if path.is_dir() else path, f"{place}.path")
    if path.suffix == ".inter":
        users = [DataFile(path.with_suffix(".user"), {})]
        films = DataFile(path.with_suffix(".item"), {"films": True})
        has_films = known.films and films.path.is_file()
        return (
            DataFile(path, {}),
            [file for file in users if file.path.is_file()],
            films if has_films else None,
        )

    def locate(member: Member) -> DataFile:
        holder = path if is_archive(path) or member is known.rows else path.parent / member.filename
        # None of the publishers quotes values, and artists' names hold quotation marks.
        layout = {"member": member.filename, "quotes": False, "decimal": "."}
        if member is known.films:
            layout |= {"films": True, "encoding": member.encoding}
        keys = ("separator", "fields", "header", "labels")
        return DataFile(holder, layout | {key: getattr(member, key) for key in keys}, download)

    users = [locate(member) for member in known.users]
    listed = locate(known.films) if known.films else None
    listed = listed if listed and (download or listed.path.is_file()) else None
    return locate(known.rows), [file for file in users if download or file.path.is_file()], listed


def _existing(path: Path, place: str) -> Path:
    path = path.expanduser()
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
