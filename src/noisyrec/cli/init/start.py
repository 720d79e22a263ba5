"""From a source's settings to a description of its files, and a first config."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyrec.cli.init.describe import THRESHOLD_MEANS, describe_file, describe_selection
from noisyrec.cli.init.flags import with_flags
from noisyrec.cli.init.study import StudyProposal
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import DataFile, DataFiles, data_files
from noisyrec.config.names import MODELS
from noisyrec.config.protocols import Temporal
from noisyrec.config.resolve import MIN_USER_INTERACTIONS
from noisyrec.config.source import Source
from noisyrec.config.unused_source_settings import idle_settings
from noisyrec.config.validate import validate
from noisyrec.cost import DataSize
from noisyrec.data.attributes import read_groups, read_providers
from noisyrec.data.interactions import Interactions
from noisyrec.data.items.features import encode, suggest
from noisyrec.data.items.item_file import read_items
from noisyrec.data.items.public_items import PublicItems, gaps_warning
from noisyrec.data.reading import warning_signs
from noisyrec.data.reading.columns import listed, shown
from noisyrec.data.reading.formats.table import SAMPLE_ROWS
from noisyrec.data.reading.interaction_files import read_interactions
from noisyrec.data.reading.row_filter import RowFilter, setting
from noisyrec.data.reading.times import NO_TIME, parse_times
from noisyrec.data.splits.lost_users import lost_users_warning
from noisyrec.data.splits.positives import (
    Selection,
    counted,
    filtered,
    merged,
    reach,
    scores,
    selection,
)
from noisyrec.data.splits.ready_made import parts_of, refuse_other_spellings, unseen_in_files
from noisyrec.data.splits.temporal import split_by_time
from noisyrec.errors import UserError, naming
from noisyrec.pipeline.plan.capacity import memory_gigabytes

_USERS_HINT = "    # users: users.csv  # attributes such as age and gender, which become groups"
_REMARKS = {"features": "  # only public columns: they get no noise"}
CUTS = Temporal().valid, Temporal().test


def start(given: dict[str, Any], target: Path) -> str:
    """Write the config of a source to `target`, and return what was understood of its files."""
    source = validate(Source, given)
    name = _dataset_name(source.path or source.train or Path())
    files = data_files(name, source)
    rows = [_described(file) | {"part": part} for part, file in files.rows.items()]
    timed = bool(source.columns.time or source.time_format)
    data = read_interactions(
        rows,
        source.interaction_columns(),
        source.feedback,
        threads=os.cpu_count() or 1,
        row_filter=RowFilter(**source.row_filter()),
        timed=timed,
    )
    if source.train:
        refuse_other_spellings(data, rows)
    with naming(rows[0]["path"]):
        minimum = 0 if source.train else MIN_USER_INTERACTIONS
        chosen, threshold = _selected(data, minimum, bool(source.train))
        lines = [
            *describe_file(" with ".join(file["path"] for file in rows), data),
            *describe_selection(data.feedback, chosen, minimum),
            *(_describe_cuts(data, threshold, minimum) if timed else _suggest_cuts(data)),
        ]
        warnings = [*data.warnings, *warning_signs.of_threshold(data, chosen.account["threshold"])]
        too_few = int((np.bincount(chosen.rows.users) < minimum).sum())
        warnings += lost_users_warning(chosen.account | {"users_unused": too_few})
        if source.train:
            warnings += unseen_in_files(chosen, parts_of(chosen, rows))
    lines += _describe_attributes(files, source, chosen, warnings)
    features = _features(files, source, chosen, lines, warnings)
    warnings += idle_settings(source, files, timed, lambda: data.feedback)
    found = {} if source.layout == "lists" else data.understood.columns
    settings = given | {"columns": given["columns"] | found, "features": features}
    size = DataSize(*chosen.index.shape, len(chosen.rows))
    study = StudyProposal(
        size, memory_gigabytes(None), bool(files.users), timed, bool(source.train), bool(features)
    )
    lines += study.notes()
    with target.open("x", encoding="utf-8") as config:
        config.write(_config(name, settings, data.feedback, threshold, minimum, study))
    lines += [f"Warning: {with_flags(warning)}" for warning in warnings]
    if any(with_flags(warning) != warning for warning in warnings):
        lines.append(f"To add a flag, delete {target} and run init again.")
    return "\n".join(lines)


def _described(file: DataFile) -> dict[str, Any]:
    return {"path": str(file.path), "layout": file.layout}


def _dataset_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    name = re.sub(r"[^\w-]+", "-", stem).strip("-_")[:60] or "data"
    return f"my-{name}" if name in DATASETS or name in MODELS else name


def _selected(data: Interactions, minimum: int, ready_made: bool) -> tuple[Selection, str | float]:
    """Return the rows that a run will keep, and their threshold."""
    rows, account = counted(data)
    rows = merged(rows, data, account)
    if np.bincount(rows.users).max() < minimum:
        raise UserError(
            f"no user has {minimum} items, which a split needs. Check {data.understood.columns}."
        )
    threshold: str | float = "none"
    if data.feedback != "events" and not ready_made:
        threshold = _near_the_mean(scores(rows, data.feedback, rows))
    rows = filtered(rows, data.feedback, threshold, minimum, 0, account)
    return selection(data.index, rows, account), threshold


def _near_the_mean(found: np.ndarray) -> float:
    """A round number that cuts as the mean does. A release may not compute the mean itself."""
    mean = float(found.mean())
    passing = found[reach(found, mean)]
    rounded = (float(f"{passing.min(initial=found.max()):.{digits}g}") for digits in range(1, 18))
    return next(
        one for one in rounded if abs(reach(found, one).sum() - len(passing)) <= len(passing) / 200
    )


def _describe_cuts(data: Interactions, threshold: str | float, minimum: int) -> Iterator[str]:
    account = split_by_time(data, *CUTS, threshold, minimum, 0).account
    yield (
        f"Split by time, validation starts on {account['valid_from']} and testing on "
        f"{account['test_from']}."
    )


def _suggest_cuts(data: Interactions) -> Iterator[str]:
    if not data.understood.clock:
        return
    name, texts = data.understood.clock
    doubt = ""
    try:
        times = parse_times(pa.array(texts, pa.string()), None)
        # The first rows of a long file may all be of one day.
        if len(set(times) - {NO_TIME, 0}) < (1 if len(texts) == SAMPLE_ROWS else 3):
            return
    except UserError as error:
        doubt = f" Note that {error}"
    yield with_flags(
        f"{shown(name)} holds times. A random split trains on the future; to test on the latest "
        f"rows, set `protocols: [temporal]` and {setting('columns', {'time': name})}.{doubt}"
    )


def _describe_attributes(
    files: DataFiles, source: Source, chosen: Selection, warnings: list[str]
) -> Iterator[str]:
    columns = source.columns.model_dump(exclude_none=True)
    for file in files.users:
        users = pd.Index(chosen.index.users.to_pandas())
        groups, more = read_groups([_described(file)], users, columns, None, {})
        warnings += more
        yield f"{file.path} has the users' attributes. Groups: {', '.join(groups) or 'none'}."
        for attribute, values in groups.items():
            sizes = values.value_counts(sort=False)
            named = (f"{shown(value)} ({size:,})" for value, size in sizes.items() if size)
            yield f"  {attribute}: {', '.join(named)}"
    for file in files.items:
        items = pd.Index(chosen.index.items.to_pandas())
        providers, more = read_providers([_described(file)], items, columns)
        warnings += more
        for name, values in providers.items():
            yield f"{file.path} gives the items {values.nunique():,} providers, from {shown(name)}."


def _features(
    files: DataFiles, source: Source, chosen: Selection, lines: list[str], warnings: list[str]
) -> dict[str, str]:
    """Return the columns that were named, or else those that look public, and describe them."""
    if not (file := files.catalogue):
        lines.append(
            "Without --items, a file with public facts about the items, private models know only "
            "the most popular ones, and a release has to spend part of its budget on naming them."
        )
        return {}
    table = read_items(_described(file), source.columns.named("item", "item_key"), source.features)
    kinds: Mapping[str, str] | None = source.features
    if kinds is None:
        kinds = suggest(table.drop(columns="item", errors="ignore"))
    with naming(file.path):
        public = PublicItems(table[list(kinds)], encode(table, kinds))
    named = ", ".join(f"{shown(name)} ({kind})" for name, kind in kinds.items())
    lines.append(f"Features from {file.path}: {named or 'none'}.")
    if unused := [name for name in table if name not in kinds]:
        lines.append(f"  Not used: {listed(unused)}. --features COLUMN=KIND,... chooses others.")
    lines.append(
        "  Only public columns may be used, since they get no noise. Remove any that comes from "
        "your users, such as their tags, average ratings or sales ranks."
    )
    ids = pd.Index(chosen.index.items.to_pandas())
    warnings += gaps_warning(public.gaps(ids), len(ids))
    return dict(kinds)


def _config(
    name: str,
    settings: dict[str, Any],
    feedback: str,
    threshold: str | float,
    minimum: int,
    study: StudyProposal,
) -> str:
    def quoted(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)  # JSON is YAML.

    lines = [
        "# docs/configuration.md lists every key.",
        f"study: {quoted(name)}  # names the folder in results/",
        f"datasets: [{quoted(name)}]",
        *study.config_lines(),
        "sources:",
        f"  {quoted(name)}:",
        *(
            f"    {key}: {quoted(value)}{_REMARKS.get(key, '')}"
            for key, value in settings.items()
            if value != {}
        ),
        *([] if "users" in settings else [_USERS_HINT]),
        f"    threshold: {threshold}  # {THRESHOLD_MEANS[feedback]}; a number, or none",
        f"    min_user_interactions: {minimum}  # users with fewer items are dropped",
        "    min_item_interactions: 0",
    ]
    return "\n".join([*lines, ""])
