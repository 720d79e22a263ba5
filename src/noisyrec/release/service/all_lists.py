"""`noisyrec recommend`: every user's list, written as it is made."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.release.service.orders import Orders
from noisyrec.serving.folder import StoredRelease, read_release
from noisyrec.serving.inputs import UNKNOWN

_WRITERS = {".parquet": ParquetWriter, ".csv": CSVWriter}
_SCHEMA = pa.schema(
    {"user": pa.string(), "item": pa.string(), "rank": pa.int32(), "score": pa.float64()}
)


def write_lists(
    folder: Path,
    orders: Path,
    to: Path,
    k: int,
    configfile: Path | None,
    cores: int,
    only: Path | None,
    exclude: Path | None,
    as_of: datetime | None,
) -> Iterator[str]:
    """Write the lists to the file `to`, and yield what to tell the user."""
    release = read_release(folder)
    _require_place(to, folder, orders)
    allowed = release.listed
    if only:
        allowed = allowed & _named_in(only, release)
    if exclude:
        allowed = allowed & ~_named_in(exclude, release)
    if not allowed.any():
        raise UserError("--only and --exclude leave no item to list.")
    counts_days = release.as_of and release.ranker.reads_time
    read = Orders.read(orders, release.card, configfile, needs_times=bool(as_of or counts_days))
    yield from read.described()
    read = read.between(None, as_of) if as_of else read
    rows, users = read.data.rows, np.unique(read.data.rows.users)
    user_ids, item_ids = read.data.index.users.cast(pa.string()), pa.array(release.ids)
    if to.suffix.lower() == ".csv":
        _require_no_formulas(pa.concat_arrays([user_ids, item_ids]), to)
    is_known, served = read.item_numbers(release)[rows.items] != UNKNOWN, 0
    with atomic(to) as partial, _WRITERS[to.suffix.lower()](partial, _SCHEMA) as writer:
        for part in read.lists(release, users, k, cores, as_of, allowed):
            named = user_ids.take(part["user"].to_numpy()), item_ids.take(part["item"].to_numpy())
            writer.write_table(pa.table([*named, part["rank"], part["score"]], schema=_SCHEMA))
            served += int((part["rank"] == 1).sum())
    if not is_known.all():
        example = read.data.index.items[rows.items[is_known.argmin()]].as_py()
        yield (
            f"The release does not know the items of {(~is_known).sum():,} rows "
            f"({1 - is_known.mean():.1%}), such as {example!r}. `noisyrec add-items` takes them in."
        )
    if unread := len(users) - len(np.unique(rows.users[is_known & read.are_positives])):
        yield f"{unread:,} users have no row that counts, and were served as new users are."
    if served < len(users):
        yield f"{len(users) - served:,} users got no list, since the model has nothing for them."
    yield f"Wrote the lists of {served:,} users to {to}."
    yield "They are personal: each is made from one user's true rows, so keep them like the orders."


def _require_place(to: Path, folder: Path, orders: Path) -> None:
    if to.suffix.lower() not in _WRITERS or to.is_dir():
        raise UserError(f"--to should name a .parquet or .csv file, not {to}.")
    if to.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"lists are personal, and {folder} is public. Name another place as --to.")
    if to.exists() and (to.resolve().is_relative_to(orders.resolve()) or not _holds_lists(to)):
        raise UserError(f"{to} exists, and holds something other than lists. Name another file.")


def _holds_lists(file: Path) -> bool:
    if file.suffix.lower() == ".csv":
        with file.open("rb") as lines:
            return lines.readline(100) in (b'"user","item","rank","score"\n', b"")
    try:
        return pa.parquet.read_schema(file).names == _SCHEMA.names
    except pa.ArrowInvalid:
        return False


def _require_no_formulas(ids: pa.Array, to: Path) -> None:
    """Refuse ids that a spreadsheet would run. Escaped, they would match no table of the user."""
    is_number = pc.match_substring_regex(ids, r"^[-+][\d.]+$")
    risky = ids.filter(pc.and_not(pc.match_substring_regex(ids, "^[-+=@]"), is_number))
    if len(risky):
        raise UserError(
            f"a spreadsheet would run the id {risky[0].as_py()!r} as a formula. Write "
            f"--to {to.with_suffix('.parquet')}."
        )


def _named_in(file: Path, release: StoredRelease) -> np.ndarray:
    """Mark the release's items that a file of one id a line names."""
    lines = file.read_text("utf-8-sig", "replace").splitlines()
    ids = [line.strip().strip('"') for line in lines if line.strip()]
    marked = release.numbers.marked(ids)
    if ids and not marked.any():
        raise UserError(
            f"{file}: the release knows none of its ids, such as {ids[-1][:60]!r}. Write one id a "
            f"line in UTF-8, spelled like {release.ids[0]!r}."
        )
    return marked
