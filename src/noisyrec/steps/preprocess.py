"""Read a dataset, keep its positives and split them."""

import json
import logging
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from noisyrec import units
from noisyrec.checksums import checksum
from noisyrec.data.index import Index
from noisyrec.data.matrix import pairs
from noisyrec.data.positives import select_positives
from noisyrec.data.reading import read_ratings
from noisyrec.data.split import PARTS, write_split
from noisyrec.errors import UserError
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream

log = logging.getLogger(__name__)


def run(
    task: Task,
    *,
    path: str,
    expected_checksum: str,
    layout: dict[str, Any],
    filters: dict[str, Any],
    protocol: str,
    protocol_settings: dict[str, Any],
    split_seed: int,
) -> None:
    options: dict[str, Any] = {"threads": task.threads, "temp_directory": str(task.out / "spill")}
    try:
        with duckdb.connect(config=options) as database:
            database.execute("SET enable_progress_bar = false")  # Other jobs share the terminal.
            read_ratings(database, Path(path), task.out, **layout)
            _require_unchanged(Path(path), expected_checksum)
            table, account = select_positives(database, **filters)
        index = Index.of(table)
        positives = index.matrix(table)
        parts = units.load(protocol)(
            positives, stream(Purpose.SPLIT, split_seed), **protocol_settings
        )
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    write_split(task.out, index, index.table(*pairs(positives), part=pa.array(PARTS).take(parts)))

    sizes = {"users": index.shape[0], "items": index.shape[1], "interactions": positives.nnz}
    by_part = {f"{name}_rows": int((parts == code).sum()) for code, name in enumerate(PARTS)}
    (task.out / "account.json").write_text(json.dumps(sizes | account | by_part, indent=2) + "\n")
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    log.info(f"{account['rows_read']:,} rows give {counts}")


def _require_unchanged(path: Path, expected: str) -> None:
    if checksum(path, expected.partition(":")[0]) != expected:
        raise UserError(
            f"its checksum is not {expected}. If you changed the file after this run started, "
            "run again; if it is a download, delete it first."
        )
