"""Which files hold a dataset, and how each is to be read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyrec.config.datasets import DATASETS, BuiltIn, Download, Member
from noisyrec.config.source import Source
from noisyrec.data.archives import check_size, is_archive
from noisyrec.errors import UserError, no_such_file

DOWNLOADS = Path("results/_downloads")
WHOLE = "whole"


@dataclass(frozen=True)
class DataFile:
    path: Path
    # How `data.tables.open_table` is to read it.
    layout: dict[str, Any]
    # Where it is fetched from, if it is not the user's own copy.
    download: Download | None = None


@dataclass(frozen=True)
class DataFiles:
    # WHOLE, or the parts of a ready-made split.
    rows: dict[str, DataFile]
    users: list[DataFile]
    items: list[DataFile]


def data_files(dataset: str, source: Source) -> DataFiles:
    place = f"sources.{dataset}"

    def own(key: str, **layout: Any) -> list[DataFile]:
        path = getattr(source, key)
        layout |= {"quotes": source.quotes, "decimal": source.decimal}
        return [DataFile(_existing(path, f"{place}.{key}"), layout)] if path else []

    users = own("users")
    if dataset in DATASETS:
        whole, usual = _built_in(DATASETS[dataset], source, place)
        rows, users = {WHOLE: whole}, users or usual
    else:
        parts = {"path": WHOLE, "train": "train", "valid": "valid", "test": "test"}
        rows = {
            part: file for key, part in parts.items() for file in own(key, header=source.header)
        }
    if not rows:
        raise UserError(f"{place}: add `path`, the file with the ratings.")
    if (source.groups or source.bins) and not users:
        raise UserError(f"{place}: `groups` and `bins` need `users`, a file of user attributes.")
    return DataFiles(rows, users, own("items"))


def _built_in(known: BuiltIn, source: Source, place: str) -> tuple[DataFile, list[DataFile]]:
    fixed = sorted(source.model_fields_set & {"train", "feedback", "header"})
    if fixed or source.columns.named("user", "item", "rating", "count"):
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
        return DataFile(path, {}), [file for file in users if file.path.is_file()]

    def locate(member: Member) -> DataFile:
        holder = path if is_archive(path) or member is known.rows else path.parent / member.filename
        # None of the publishers quotes values, and artists' names hold quotation marks.
        layout = {"member": member.filename, "quotes": False, "decimal": "."}
        keys = ("separator", "fields", "header", "labels")
        return DataFile(holder, layout | {key: getattr(member, key) for key in keys}, download)

    users = [locate(member) for member in known.users]
    return locate(known.rows), [file for file in users if download or file.path.is_file()]


def _existing(path: Path, place: str) -> Path:
    path = path.expanduser()
    if path.is_dir():
        raise UserError(f"{place}: {path.absolute()} is a folder. Name the file.")
    if not path.is_file():
        raise UserError(f"{place}: {no_such_file(path)}")
    check_size(path.stat().st_size, f"{place}: {path}")
    return path
