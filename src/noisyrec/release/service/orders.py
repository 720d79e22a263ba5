"""Reading a file of users' rows for a release, and making all their lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from noisyrec.config.check import check_config
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import data_files, expanded
from noisyrec.config.schema import Config
from noisyrec.config.source import Columns, Source
from noisyrec.config.validate import validate
from noisyrec.config.yaml_file import config_values
from noisyrec.data.interactions import Interactions
from noisyrec.data.items.matching import mismatch
from noisyrec.data.reading.times import microseconds
from noisyrec.data.sources import find_clock, load_rows
from noisyrec.data.splits import positives
from noisyrec.errors import UserError, naming
from noisyrec.parallel import Workers, spans
from noisyrec.release.terminal import progress_bar
from noisyrec.serving.folder import StoredRelease
from noisyrec.serving.histories import Histories
from noisyrec.serving.inputs import UNKNOWN
from noisyrec.serving.lists import best_items, histories_of

# Users x items that one thread scores at once, and the blocks between two writes.
BLOCK_CELLS, BLOCKS_AT_ONCE = 1 << 21, 64


def config_for(
    configfile: Path | None, dataset: str | None, key: str, path: Path, needs_items: bool = True
) -> Config | None:
    """Find the config of a release's dataset, and put `path` in place of its file under `key`."""
    file = configfile or Path("config.yaml")
    if not (configfile or file.exists()):
        return None
    given = {name: one for name, one in config_values([file]).items() if one is not None}
    with naming(file):
        datasets = validate(Config, {"study": file.stem} | given).datasets
    if dataset not in datasets and len(datasets) == 1 and (configfile or not dataset):
        [dataset] = datasets
    if configfile and dataset not in datasets:
        raise UserError(f"{file} has several datasets, and not the release's. Name another config.")
    if dataset not in datasets:
        return None
    # A built-in dataset's layout holds only for its publisher's own file.
    if dataset in DATASETS and key == "path" and path.name != DATASETS[dataset].rows.filename:
        return None
    # Files that are not read are taken out before the check, since they may be gone.
    sources = given.get("sources", {})
    source = sources.get(dataset, {}) | {key: path}
    unread = ["users", "groups", "bins", *(("train", "valid", "test") if key == "path" else ())]
    # While it exists, the items file shows which columns of `where` and `drop` are its own.
    if not needs_items and source.get("items") and not expanded(Path(source["items"])).exists():
        unread += ["items", "features"]
    source = {name: one for name, one in source.items() if name not in unread}
    narrowed = {"datasets": [dataset], "sources": sources | {dataset: source}}
    config = check_config(given | narrowed, [file])
    return config.model_copy(update={"sources": {dataset: config.source(dataset)}})


@dataclass(frozen=True)
class Orders:
    """The rows of a file, in which some are positives: those that count as a user's liking."""

    path: Path
    data: Interactions
    threshold: Any
    # The config that said how to read them, with this file as its one dataset.
    config: Config | None

    @classmethod
    def read(
        cls,
        path: Path,
        card: Mapping[str, Any],
        configfile: Path | None,
        needs_times: bool,
        needs_items: bool = False,
    ) -> Self:
        """Read a file by the config of the card's dataset, or else by a guess, as `init` does."""
        config = config_for(configfile, card.get("dataset"), "path", path, needs_items)
        name = config.datasets[0] if config else "orders"
        source = config.sources[name] if config else Source(path=path)
        try:
            if config is None:
                [file] = data_files(name, source).rows.values()
                source = Source(path=path, columns=Columns(**find_clock(file)))
            timed = needs_times or bool(source.columns.time or source.columns.order)
            data = load_rows(data_files(name, source).rows.values(), timed=timed)
        except UserError as error:
            if config:
                raise
            raise UserError(
                f"{error} No config was found for this file: `noisyrec init` writes one, and "
                "--configfile names it."
            ) from None
        if needs_times and data.times is None:
            raise UserError(f"{path} needs times. Name them as `columns: {{time: NAME}}`.")
        threshold = card.get("filters", {}).get("threshold")
        # Only a model that reads no rows is released with `mean`, and then the config decides.
        if threshold in (None, "mean"):
            threshold = (threshold or "none") if source.threshold is None else source.threshold
        if data.feedback == "events" or threshold == "none":
            threshold = None
        elif threshold == "mean":
            raise UserError(
                "`threshold: mean` would move with the rows. In the config, write a number such as "
                f"`threshold: 4`, or `threshold: none`, under `sources: {{{name}: ...}}`."
            )
        return cls(path, data, threshold, config)

    def described(self) -> Iterator[str]:
        """Say how the file was understood."""
        roles = ", ".join(f"{role} {name!r}" for role, name in self.data.understood.columns.items())
        kept = "" if self.threshold is None else f" Scores from {self.threshold:g} up count."
        yield f"Read {len(self.data.rows):,} rows of {self.path} ({roles}).{kept}"
        yield from (f"Warning: {text}" for text in self.data.warnings)

    def between(self, start: datetime | None, end: datetime | None) -> Self:
        """Keep the rows from `start` up to, and without, `end`."""
        data = self.data
        assert data.times is not None
        kept = (
            np.ones(len(data.times), bool) if start is None else data.times >= microseconds(start)
        )
        if end:
            kept &= data.times < microseconds(end)
        if not kept.any():
            first, last = pd.to_datetime([data.times.min(), data.times.max()], unit="us")
            bounds = {"from {:%Y-%m-%d} on": start, "from before {:%Y-%m-%d}": end}
            period = " and ".join(text.format(day) for text, day in bounds.items() if day)
            raise UserError(
                f"{self.path} has no row {period}. Its rows are from {first:%Y-%m-%d} to "
                f"{last:%Y-%m-%d}."
            )
        return replace(self, data=data.where(kept))

    @cached_property
    def are_positives(self) -> np.ndarray:
        """For each row, whether its pair of user and item reaches the threshold."""
        rows, feedback = self.data.rows, self.data.feedback
        told = positives.telling(self.data)
        if self.threshold is None or not told.any():
            return told
        pairs = positives.merged(rows.where(told), self.data, {})
        liked = pairs.where(
            positives.reach(positives.scores(pairs, feedback, pairs), self.threshold)
        )
        return told & np.isin(positives.cells_of(rows), positives.cells_of(liked))

    @cached_property
    def _steps(self) -> np.ndarray:
        """For each row, a number that is larger in a user's later rows. The order breaks ties."""
        steps = np.zeros(len(self.data.rows), np.int64)
        for clock in (self.data.times, self.data.order):
            if clock is not None:
                steps = steps * len(clock) + np.unique(clock, return_inverse=True)[1]
        return steps

    def item_numbers(self, release: StoredRelease) -> np.ndarray:
        """Return the release's number for each of the file's items, and refuse if it knows none."""
        ids = self.data.index.items.to_pylist()
        numbers = release.numbers.of(ids)
        if (numbers == UNKNOWN).all():
            raise UserError(
                f"the release knows none of the items in {self.path}. "
                f"{mismatch(pd.Index(ids), pd.Index(release.ids))}"
            )
        return numbers

    def lists(
        self,
        release: StoredRelease,
        users: np.ndarray,
        k: int,
        cores: int,
        now: datetime | None = None,
        allowed: np.ndarray | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Yield the lists of `users` in parts, with the release's numbers for the items."""
        data, liked = self.data, self.are_positives
        owners, items = data.rows.users, self.item_numbers(release)[data.rows.items]
        in_days = release.as_of is not None and data.times is not None
        times = np.asarray(data.times) / 1e6 if in_days else self._steps
        shape = (data.index.shape[0], len(release.ids))
        events = owners[liked], items[liked], times[liked]
        seconds_now = now.timestamp() if now else None
        histories = histories_of(release, *events, shape[0], in_days, seconds_now)
        low = ~liked & (items != UNKNOWN) & (data.feedback == "ratings")
        disliked = Histories.of_events(owners[low], items[low], shape).rows
        allowed = release.listed if allowed is None else allowed

        def of_block(block: slice) -> pd.DataFrame:
            who = users[block]
            found = best_items(release, histories[who], k, allowed, disliked[who])
            sizes, (best, scores) = [len(one) for one, _ in found], zip(*found, strict=True)
            columns = {"user": who.repeat(sizes), "item": np.concatenate(best)}
            ranks = np.concatenate([np.arange(1, size + 1, dtype=np.int32) for size in sizes])
            return pd.DataFrame(
                columns | {"rank": ranks, "score": np.concatenate(scores, dtype=float)}
            )

        workers = Workers(cores)
        blocks = spans(len(users), min(max(1, BLOCK_CELLS // shape[1]), 1024))
        with progress_bar("Making lists", "users", len(users)) as bar:
            for part in spans(len(blocks), BLOCKS_AT_ONCE):
                yield pd.concat(workers.map(of_block, blocks[part]), ignore_index=True)
                bar.update(blocks[part][-1].stop - bar.n)
