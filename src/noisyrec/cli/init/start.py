"""From a source's settings to a description of its files, and a first config."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.cli.init import describe, item_columns
from noisyrec.cli.init.flags import with_flags
from noisyrec.cli.init.study import StudyProposal, threshold_for
from noisyrec.cli.init.timeline import USUAL_PERIOD, Habits, habits_of, period_of
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import DataFiles, data_files, with_item_filters_moved
from noisyrec.config.names import MODELS
from noisyrec.config.resolve import MIN_USER_INTERACTIONS
from noisyrec.config.source import Source
from noisyrec.config.unused_source_settings import settings_without_effect
from noisyrec.config.validate import validate
from noisyrec.cost import DataSize
from noisyrec.data.attributes import read_groups, read_providers
from noisyrec.data.groups import NA
from noisyrec.data.interactions import Interactions
from noisyrec.data.items.features import PublicItems, gaps_warning
from noisyrec.data.items.item_file import read_item_file
from noisyrec.data.reading import warning_signs
from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.layout import as_yaml, config_lines
from noisyrec.data.reading.times import spelled
from noisyrec.data.sources import find_clock, load_items, load_rows, with_guesses
from noisyrec.data.splits.positives import Selection, select_positives
from noisyrec.data.splits.ready_made import parts_of, refuse_other_spellings, unseen_in_files
from noisyrec.data.splits.row_counts import lost_users_warning
from noisyrec.data.splits.temporal import find_cuts
from noisyrec.errors import UserError, naming
from noisyrec.pipeline.plan.resources import memory_gigabytes

_USERS_HINT = "    # users: users.csv  # attributes such as age and gender, which become groups"
_REMARKS = {
    "features": "only public columns: they get no noise",
    "skip_lines": "the lines above the header",
    "item_separator": 'between several items in one cell; "" if a cell is one item',
    "repeats": "buying again counts, and a list may hold the user's own items",
}
_OF_ITEMS = ("items", "item_columns", "item_file", "features")
_PROTOCOLS = {
    "temporal": "which trains on the earlier rows and tests on the latest",
    "next-item": "which tests on each user's last row",
    "holdout": "a random split",
}


@dataclass
class _Draft:
    """Holds a source's settings while guesses are added, and what `init` will say of them."""

    name: str
    settings: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def source(self) -> Source:
        return validate(Source, self.settings)

    @property
    def files(self) -> DataFiles:
        return data_files(self.name, self.source)

    def add(self, guesses: Mapping[str, Any]) -> None:
        self.settings = with_guesses(self.settings, guesses)

    def load(self, columns: Mapping[str, str]) -> Interactions:
        """Load the rows with these columns too. They join the settings only if that works."""
        tried = replace(self, settings=with_guesses(self.settings, {"columns": columns}))
        timed = bool(tried.source.columns.named("time", "order"))
        data = load_rows(tried.files.rows.values(), timed=timed, threads=os.cpu_count() or 1)
        self.settings = tried.settings
        return data


def start(
    given: dict[str, Any],
    target: Path,
    add_features: Mapping[str, str],
    find_time: bool,
    public_catalogue: bool | None,
) -> str:
    """Write the config of a source to `target`, and return what was understood of its files."""
    source = validate(Source, given)
    draft = _Draft(_dataset_name(source.path or source.train or Path()), given)
    if source.items and source.row_filter():
        moved = with_item_filters_moved(draft.name, source, from_json=True)
        own = {"item_file": moved.item_file.model_dump(exclude_unset=True)}
        draft.settings = {key: given[key] for key in given if key not in source.row_filter()}
        draft.add(moved.row_filter() | own)
    is_named = bool(source.columns.named("time", "order"))
    data = _read(draft, find_time and not source.train and not is_named)
    files = draft.files
    draft.lines += describe.interactions([one.path for one in files.rows.values()], data)
    draft.warnings += data.warnings
    draft.add({key: value for key, value in data.guesses.items() if key not in data.disputed})
    threshold = "none" if source.train else threshold_for(data.feedback, data.rows.values)
    protocol, period = _protocol(draft, data, is_named)
    # A cut in time takes no row from a user, so even one row is of use there.
    minimum = 0 if source.train or protocol == "temporal" else MIN_USER_INTERACTIONS
    chosen = _selected(draft, data, threshold, minimum)
    for users in files.users:
        groups, warnings = read_groups([users], pd.Index(chosen.index.users.to_pandas()), None, {})
        draft.lines += describe.groups(users.path, groups)
        draft.warnings += warnings
    _describe_items(draft, data, chosen, add_features)
    final, timed = draft.source, protocol != "holdout"
    draft.warnings += settings_without_effect(final, draft.files, timed, lambda: data.feedback)
    study = StudyProposal(
        DataSize(*chosen.index.shape, len(chosen.rows)),
        memory_gigabytes(None),
        protocol,
        period,
        has_attributes=bool(files.users),
        ready_made=bool(source.train),
        has_items=bool(files.items),
        has_features=bool(final.features),
        public_catalogue=public_catalogue,
    )
    config = "\n".join(_config(draft, data.feedback, threshold, minimum, study))
    with target.open("x", encoding="utf-8") as file:
        print(config, file=file)
    text = "\n".join([*draft.lines, *study.notes(), *(f"Warning: {one}" for one in draft.warnings)])
    again = f"\nTo add a flag, delete {target} and run init again."
    return with_flags(text) + again * ("--add-features" in text or with_flags(text) != text)


def _dataset_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    name = re.sub(r"[^\w-]+", "-", stem).strip("-_")[:60] or "data"
    return f"my-{name}" if name in DATASETS or name in MODELS else name


def _read(draft: _Draft, find_time: bool) -> Interactions:
    """Read the rows, with their times if they have any, and by the ids that the items file has."""
    named = draft.settings["columns"]
    clock = find_clock(next(iter(draft.files.rows.values()))) if find_time else {}
    try:
        data = draft.load(clock)
    except UserError as error:
        if not clock:
            raise
        data = draft.load({})  # Nobody asked for the times, so they must not stop the work.
        [(role, name)] = clock.items()
        draft.warnings.append(
            f"{shown(name)} is not used as the {role}, so the split is random and trains on the "
            f"future. To use it, mend this: {error}"
        )
    if not (file := draft.files.catalogue):
        return data
    pair = item_columns.matched_columns(file, data, named, draft.warnings)
    if pair["item"] != data.understood.columns["item"]:
        return draft.load(pair)
    draft.add({"columns": {"item_key": pair["item_key"]}})
    return data


def _selected(draft: _Draft, data: Interactions, threshold: str | float, minimum: int) -> Selection:
    """Describe and return the rows that a run will keep."""
    rows = [{"path": str(file.path), "part": part} for part, file in draft.files.rows.items()]
    refuse_other_spellings(data, rows)
    with naming(rows[0]["path"]):
        if np.bincount(data.rows.users).max() < minimum:
            raise UserError(
                f"no user has {minimum} items, as a split needs. Check {data.understood.columns}."
            )
        chosen = select_positives(data, threshold, minimum, 0)
        draft.lines += describe.selection(data.feedback, chosen, minimum)
        draft.warnings += warning_signs.of_threshold(data, chosen.row_counts["threshold"])
        too_few = int((np.bincount(chosen.rows.users) < minimum).sum())
        draft.warnings += lost_users_warning(chosen.row_counts | {"users_unused": too_few})
        if len(rows) > 1:
            draft.warnings += unseen_in_files(chosen, parts_of(chosen, rows))
    return chosen


def _protocol(draft: _Draft, data: Interactions, is_named: bool) -> tuple[str, float | None]:
    """Choose the protocol, say why, and keep only the settings that it reads.

    The second value is the share of each held-out period, if that is not the usual one.
    """
    habits, period = Habits("holdout", False, "no column of times is read"), None
    if data.times is not None or data.order is not None:
        habits = habits_of(data)
    draft.lines.append(
        f"Protocol: {habits.protocol}, {_PROTOCOLS[habits.protocol]}, because {habits.reason}."
    )
    if habits.protocol == "temporal" and data.times is not None:
        share = period_of(data.times, data.rows.items)
        valid, test = map(spelled, find_cuts(data.times, share, share))
        draft.lines.append(f"  Its validation starts on {valid} and testing on {test}.")
        if share != USUAL_PERIOD:
            period = share
            draft.lines.append(
                f"  Each period has only {share:.0%} of the rows, since new items come fast and no "
                "model can list them. A release will be stale after about as long."
            )
    if habits.repeats:
        draft.add({"repeats": True})
    if habits.protocol == "holdout" and not is_named:
        for role in ("time", "order"):
            draft.settings["columns"].pop(role, None)
        draft.settings.pop("time_format", None)
    return habits.protocol, period


def _describe_items(
    draft: _Draft, data: Interactions, chosen: Selection, added: Mapping[str, str]
) -> None:
    """Settle how the items file is read and which columns are features, and describe both."""
    if not draft.files.items:
        draft.lines.append(
            "Without --items, a file with public facts about the items, private models know only "
            "the most popular ones, and a release has to spend part of its budget on naming them."
        )
        return
    ids = pd.Index(data.index.items.to_pandas())
    sizes = pd.Series(np.bincount(chosen.rows.items), chosen.index.items.to_pandas())
    draft.add(item_columns.spelling(draft.files.items[0], ids, draft.warnings))
    read = read_item_file(draft.files.items[0], None)
    draft.add(read.guesses)
    if (kinds := draft.settings.get("features")) is None:
        kinds = item_columns.chosen_features(draft.files.items[0], read, added)
    draft.add({"features": dict(added) | kinds})
    [file] = draft.files.items
    table = load_items(file)
    providers, warnings = read_providers(file, sizes)
    with naming(file.path):
        public = PublicItems.of(table, file.layout["features"])
    draft.lines += item_columns.describe_items(file, read, ids)
    for name, values in providers.items():
        draft.lines.append(f"  It has {len(set(values) - {NA}):,} providers, from {shown(name)}.")
    draft.lines += item_columns.describe_features(public, read, sizes)
    draft.warnings += [*warnings, *gaps_warning(public.gaps(sizes.index), len(sizes))]


def _config(
    draft: _Draft, feedback: str, threshold: str | float, minimum: int, study: StudyProposal
) -> Iterator[str]:
    name = as_yaml(draft.name)
    yield "# docs/configuration.md lists every key."
    yield f"study: {name}  # names the folder in results/"
    yield f"datasets: [{name}]"
    yield from study.config_lines()
    yield "sources:"
    yield f"  {name}:"
    yield "    # What init was told or has guessed. A release follows these lines, so check them."
    for key, value in sorted(draft.settings.items(), key=lambda pair: pair[0] in _OF_ITEMS):
        first, *more = config_lines({key: value}, "    ")
        if value != {}:
            yield from (first + (f"  # {_REMARKS[key]}" if key in _REMARKS else ""), *more)
    if "users" not in draft.settings:
        yield _USERS_HINT
    yield f"    threshold: {threshold}  # {describe.THRESHOLD_MEANS[feedback]}; a number, or none"
    yield f"    min_user_interactions: {minimum}  # users with fewer items are dropped"
    yield "    min_item_interactions: 0"
