"""What a release reads: each user's rows, by rules that look at no other user, and the items."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.config import resolve
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.data.interactions import Interactions
from noisyrec.data.items.features import Encoding, PublicItems
from noisyrec.data.items.matching import mismatch
from noisyrec.data.reading.times import microseconds
from noisyrec.data.sources import load_source
from noisyrec.data.splits.by_time import histories_until
from noisyrec.data.splits.positives import select_positives
from noisyrec.errors import UserError, naming
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.plan.plan import Planner
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.release.obstacles import has_public_catalogue
from noisyrec.serving.histories import Histories

# Of the rows. Where a public catalogue lacks the items of more, the files are unlikely to match.
MOST_UNLISTED = 0.1


@dataclass(frozen=True)
class ReleaseData:
    """A source as a release has read it. Its histories and their items' ids are private."""

    histories: Histories
    item_ids: pd.Index
    # The items file's features by id, how it was read, and whether the list itself is public.
    items: pd.DataFrame | None
    items_layout: dict[str, Any]
    is_public: bool
    filters: dict[str, Any]
    # No row is from this moment or later.
    as_of: datetime | None
    # For the terminal only, since they follow from the true rows.
    notes: list[str]

    @property
    def feature_kinds(self) -> Mapping[str, str]:
        return self.items_layout.get("features") or {}

    def public_layout(self) -> dict[str, Any]:
        """Return how the items file is read, without filters that could name a private item."""
        hidden = {"drop"} if self.is_public else {"drop", "where"}
        layout = {key: value for key, value in self.items_layout.items() if key not in hidden}
        layout.pop("item_file", None)  # It repeats the other keys, for messages.
        return layout | {"filtered": any(map(self.items_layout.get, hidden))}

    def described(self, ids: pd.Index) -> PublicItems:
        """Return these items with their features, in an encoding that no other item has shaped."""
        listed = pd.DataFrame(index=ids) if self.items is None else self.items
        return PublicItems.of(listed.reindex(ids, fill_value=""), self.feature_kinds)

    def histories_over(self, ids: pd.Index) -> Histories:
        """Return the histories with a column for each of `ids`, and without other items' rows."""
        return self.histories.over_items(ids.get_indexer(self.item_ids), len(ids))


def read_source(config: Config, dataset: str, protocol: str, as_of: datetime | None) -> ReleaseData:
    """Read a dataset without guessing. Under `temporal`, `as_of` is now unless it is given."""
    jobs = SplitJobs(Planner(config.study), config, dataset, protocol)
    if any(file.download for file in jobs.files.rows.values()):
        jobs.split(0, validates=False)  # Only a plan has the downloads, and it hashes all files.
    for download in jobs.planner.plan.jobs("download"):
        if not download.is_done():
            run_job(download)
    files, is_public = jobs.files, has_public_catalogue(config, dataset)
    by_time, in_days = PROTOCOLS[protocol].by_time, protocol == "temporal"
    as_of = as_of or (datetime.now(UTC).replace(microsecond=0) if in_days else None)
    data, items = load_source(files, timed=by_time or bool(as_of), strict=True, public=is_public)
    filters, notes = resolve.filters(config, dataset, protocol), [*data.warnings]
    with naming(next(iter(files.rows.values())).path):
        if as_of:
            data = _before(data, as_of, notes)
        if by_time:
            now = microseconds(as_of) if as_of and in_days else None
            random = np.random.default_rng()
            chosen, histories = histories_until(data, filters, now, jobs.source.repeats, random)
        else:
            chosen = select_positives(data, **filters)
            histories = Histories(chosen.matrix())
    layout = files.catalogue.layout if files.catalogue else {}
    if files.catalogue and items is not None:
        with naming(files.catalogue.path):
            notes += _unlisted(data, items, is_public)
            # So that a feature is refused before the charge, whichever items are chosen.
            Encoding.fit(items, layout.get("features") or {})
    if data.feedback == "events":
        filters |= {"threshold": "none"}
    ids = pd.Index(chosen.index.items.to_pandas())
    return ReleaseData(histories, ids, items, layout, is_public, filters, as_of, notes)


def _before(data: Interactions, as_of: datetime, notes: list[str]) -> Interactions:
    """Leave out the rows from `as_of` on, and note how many those are."""
    if data.times is None:
        raise UserError("a release by date needs times. Name them as `columns: {time: NAME}`.")
    past, day = data.times < microseconds(as_of), f"{as_of:%Y-%m-%d %H:%M} UTC"
    if not past.any():
        raise UserError(f"no row is from before {day}. Give a later day as --as-of.")
    if later := int((~past).sum()):
        notes.append(f"Left out {later:,} of {len(past):,} rows, which are not from before {day}.")
    return data.where(past)


def _unlisted(data: Interactions, items: pd.DataFrame, is_public: bool) -> list[str]:
    """Say how many rows have an item that the items file lacks, and refuse too many."""
    ids = pd.Index(data.index.items.to_pandas())
    rows = np.bincount(data.rows.items, minlength=len(ids))
    lacking = ~ids.isin(items.index) & (rows > 0)
    # What the config's own `where` or `drop` took out of the items file is no accident.
    by_accident = lacking & ~ids.isin(items.attrs.get("left_out", ()))
    count, share = rows[lacking].sum(), rows[by_accident].sum() / rows.sum()
    found = f"{count:,} of {rows.sum():,} rows ({count / rows.sum():.1%})"
    if share > MOST_UNLISTED if is_public else share == 1:
        raise UserError(
            f"it lacks the items of {found}. {mismatch(ids[rows > 0], items.index)} Add those "
            "items or spell the ids alike, or leave their rows out with `drop`. Nothing was spent."
        )
    if is_public:
        return [f"Left out {found}, whose items the catalogue lacks."] if count else []
    return [f"The items of {found} have no features in the items file."] if count else []
