"""Read a dataset, select its rows and split them."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from noisyrec.data.checksums import verified
from noisyrec.data.interactions import Interactions
from noisyrec.data.matrix import lengths, resized
from noisyrec.data.reading.warning_signs import of_threshold
from noisyrec.data.sources import load_rows
from noisyrec.data.splits.at_random import with_validation
from noisyrec.data.splits.positives import Selection, select_positives
from noisyrec.data.splits.ready_made import parts_of, refuse_other_spellings, unseen_in_files
from noisyrec.data.splits.row_counts import lost_users_warning
from noisyrec.data.splits.split import PARTS, TEST, UNUSED, write_split
from noisyrec.errors import naming
from noisyrec.loading import load
from noisyrec.pipeline.specs.reading import Preprocess
from noisyrec.pipeline.steps.task import Task
from noisyrec.streams import stream

log = logging.getLogger(__name__)


SPLIT_STREAM = 1
MANY_TIES = 0.2


def run(task: Task, spec: Preprocess) -> None:
    files = [*map(vars, spec.files)]
    data = load_rows(spec.files, timed=spec.by_time, scratch=task.out, threads=task.threads)
    understood = {
        "feedback": data.feedback,
        "columns": json.dumps(data.understood.columns, ensure_ascii=False),
        "checksums": {file["part"]: verified(file) for file in files},
    }
    if not spec.protocol:
        refuse_other_spellings(data, files)
    with naming(files[0]["path"]):
        chosen = _selected(data, spec)
        warnings = [*data.warnings, *of_threshold(data, chosen.row_counts["threshold"])]
        del data
        parts = _parts(chosen, spec, warnings)
    rows = chosen.rows
    write_split(task.out, chosen.index, rows.users, rows.items, parts, rows.values, chosen.rounds)
    row_counts = _row_counts(chosen, parts)
    if spec.by_time:
        tested = chosen.rounds["test"]
        repeated = tested.histories.rows.multiply(resized(tested.targets, tested.histories.shape))
        row_counts |= {"repeats": spec.repeats, "repeated_test_rows": repeated.nnz}
        row_counts["test_users"] = int(np.count_nonzero(lengths(tested.targets)))
        warnings += _of_later_rows(row_counts)
    warnings += lost_users_warning(row_counts)
    warnings += _against_published(row_counts, spec.published, spec.filters.merge_last)
    for warning in warnings:
        log.warning(warning)
    row_counts |= {"warning": "\n".join(warnings)} | understood
    (task.out / "row_counts.json").write_text(json.dumps(row_counts, indent=2) + "\n")


def _selected(data: Interactions, spec: Preprocess) -> Selection:
    filters = asdict(spec.filters)
    if spec.protocol and spec.by_time:
        random = stream(SPLIT_STREAM, spec.split_seed)
        return load(spec.protocol)(data, filters, spec.repeats, random, **spec.protocol_settings)
    return select_positives(data, **filters)


def _parts(chosen: Selection, spec: Preprocess, warnings: list[str]) -> np.ndarray:
    if spec.by_time:
        return chosen.rows.origins
    random = stream(SPLIT_STREAM, spec.split_seed)
    if spec.protocol:
        return load(spec.protocol)(chosen.matrix(), random, **spec.protocol_settings)
    parts = parts_of(chosen, [*map(vars, spec.files)])
    warnings += unseen_in_files(chosen, parts)
    return with_validation(chosen.rows.users, parts, random, **spec.protocol_settings)


def _of_later_rows(row_counts: Mapping[str, Any]) -> Iterator[str]:
    """Yield warnings of what limits the test rows of a split by time."""
    if users := row_counts["rows_of_new_users"] and row_counts["unseen_test_users"]:
        yield (
            f"{users:,} users of the test period have no training rows, and are not measured. The "
            f"figures are those of {row_counts['test_users']:,} users who came back."
        )
    if rows := row_counts.get("unseen_item_rows"):
        yield (
            f"Training lacks {row_counts['unseen_test_items']:,} of the test rows' items, which "
            f"have {rows / row_counts['test_rows']:.1%} of those rows. No model can list them, so "
            "they count as misses."
        )
    if row_counts["rows_of_new_items"]:
        yield (
            f"Training lacks {row_counts['unseen_test_items']:,} of the test rows' items. Their "
            "rows are left out of every measure, so recall is among the known items."
        )
    if (share := row_counts.get("tied_test_share", 0)) > MANY_TIES:
        yield (
            f"For {share:.0%} of the test users, the last two rows have the same time. Which of "
            "them tests is drawn by `split_seed`. If the order is known, name its column as "
            "`columns: {order: NAME}`."
        )


def _row_counts(chosen: Selection, parts: np.ndarray) -> dict[str, Any]:
    users, items = chosen.index.shape
    sizes = {"users": users, "items": items, "interactions": len(parts)}
    log.info(f"{chosen.row_counts['rows_read']:,} rows give {_counts(sizes)}")
    by_part = {f"{name}_rows": int((parts == code).sum()) for code, name in enumerate(PARTS)}
    people = {
        name: len(np.unique(chosen.rows.users[parts == part]))
        for name, part in (("test_users", TEST), ("users_unused", UNUSED))
    }
    return sizes | chosen.unseen(parts) | chosen.row_counts | people | by_part


def _against_published(
    row_counts: Mapping[str, Any], published: Mapping[str, int], with_repeats: bool
) -> list[str]:
    sizes = {name: row_counts[name] for name in ("users", "items", "interactions")}
    sizes["interactions"] += row_counts["repeats_merged"] * with_repeats
    if all(sizes[name] == count for name, count in published.items()):
        return []
    return [f"This copy gives {_counts(sizes)}; the published counts are {_counts(published)}."]


def _counts(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sizes.items())
