"""Read a dataset, select its rows and split them."""

import json
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from noisyrec.checksums import verified
from noisyrec.data.holdout import with_validation
from noisyrec.data.positives import Selection, select_positives
from noisyrec.data.reading import read_interactions
from noisyrec.data.split import PARTS, TEST, write_split
from noisyrec.errors import UserError, naming
from noisyrec.loading import load
from noisyrec.specs.reading import Preprocess
from noisyrec.steps.task import Task
from noisyrec.streams import stream

log = logging.getLogger(__name__)


SPLIT_STREAM = 1


def run(task: Task, spec: Preprocess) -> None:
    files, filters, feedback = [*map(vars, spec.files)], vars(spec.filters), spec.feedback
    data = read_interactions(files, spec.columns, feedback, task.out, task.threads)
    checksums = {file["part"]: verified(file) for file in files}
    understood = {
        "feedback": data.feedback,
        "columns": json.dumps(data.columns, ensure_ascii=False),
    }
    if data.feedback == "events" and not feedback:
        ignored = f" ({', '.join(map(repr, data.ignored))}: ignored)" if data.ignored else ""
        log.warning(f"found no rating or count column{ignored}, so every row is a positive")
    random = stream(SPLIT_STREAM, spec.split_seed)
    with naming(files[0]["path"]):
        chosen = select_positives(data, **filters)
        del data
        rows = chosen.rows
        if spec.protocol:
            parts = load(spec.protocol)(chosen.matrix(), random, **spec.protocol_settings)
        else:
            parts = np.array([PARTS.index(file["part"]) for file in files])[rows.files]
            if not (parts == TEST).any():
                raise UserError("no test row is left: each is filtered out, or is also trained on.")
            parts = with_validation(rows.users, parts, random, **spec.protocol_settings)
    write_split(task.out, chosen.index, rows.users, rows.items, parts, rows.values)
    account = (
        _account(chosen, parts, spec.published, filters) | understood | {"checksums": checksums}
    )
    (task.out / "account.json").write_text(json.dumps(account, indent=2) + "\n")


def _account(
    chosen: Selection, parts: np.ndarray, published: Mapping[str, int], filters: Mapping[str, Any]
) -> dict[str, Any]:
    sizes = dict(zip(("users", "items"), chosen.index.shape, strict=True)) | {
        "interactions": len(parts)
    }
    account = sizes | chosen.account
    log.info(f"{account['rows_read']:,} rows give {_counts(sizes)}")
    if repeats := account["rows_in_earlier_part"]:
        log.warning(f"{repeats:,} held-out rows repeat a pair of an earlier part, and are left out")
    if filters.get("merge_last"):  # The published count then includes the repeats.
        sizes["interactions"] += account["repeats_merged"]
    differs = any(sizes[name] != count for name, count in published.items())
    warning = f"this copy gives {_counts(sizes)}; the published counts are {_counts(published)}"
    if differs:
        log.warning(warning)
    by_part = {f"{name}_rows": int((parts == code).sum()) for code, name in enumerate(PARTS)}
    account["test_users"] = len(np.unique(chosen.rows.users[parts == TEST]))
    return account | by_part | {"warning": warning if differs else ""}


def _counts(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sizes.items())
