"""What a release reads: each user's rows, by rules that look at no other user, and the items."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.config.schema import Config
from noisyrec.data.items.features import encode
from noisyrec.data.items.item_file import read_items
from noisyrec.data.items.public_items import PublicItems
from noisyrec.data.reading.interaction_files import read_interactions
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.splits.positives import select_positives
from noisyrec.errors import UserError, naming
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.plan.plan import Planner
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.specs.reading import Filters, Preprocess


@dataclass(frozen=True)
class ReleaseData:
    # Private: users x items, and the id of each column.
    rows: csr_array
    item_ids: pd.Index
    # Public: the `items` file, if there is one, and the filters.
    catalogue: PublicItems | None
    filters: Filters
    warnings: list[str]

    def rows_over(self, ids: pd.Index) -> csr_array:
        """Return the rows with a column for each of `ids`. Other items' rows are left out."""
        places = ids.get_indexer(self.item_ids)
        listed = np.flatnonzero(places >= 0)
        ones = np.ones(len(listed), np.float32)
        moved = self.rows @ csr_array((ones, (listed, places[listed])), (len(places), len(ids)))
        return moved.sorted_indices()


def read_source(config: Config, dataset: str, protocol: str) -> ReleaseData:
    jobs = SplitJobs(Planner(config.study), config, dataset, protocol)
    spec = jobs.split(0, validates=False).spec
    assert isinstance(spec, Preprocess)
    _require_own_rows_only(spec.filters, dataset, jobs.feedback)
    for download in jobs.planner.plan.jobs("download"):
        if not download.is_done():
            run_job(download)
    files = [vars(file) for file in spec.files]
    data = read_interactions(
        files, spec.columns, spec.feedback, row_filter=RowFilter(**spec.row_filter)
    )
    with naming(files[0]["path"]):
        chosen = select_positives(data, **asdict(spec.filters))
    ids, catalogue = pd.Index(chosen.index.items.to_pandas()), None
    if listing := jobs.files.catalogue:
        file, kinds = (
            {"path": str(listing.path), "layout": listing.layout},
            dict(sorted(jobs.files.features.items())),
        )
        table = read_items(file, jobs.source.columns.named("item", "item_key"), kinds).sort_index()
        with naming(listing.path):
            if not ids.isin(table.index).any():
                raise UserError(
                    f"none of its ids is in the data, which has {ids[0]!r}. Name the right column "
                    "as `columns: {item_key: NAME}`, or spell the ids alike."
                )
            catalogue = PublicItems(table, encode(table, kinds))
    filters = replace(spec.filters, threshold="none") if data.feedback == "events" else spec.filters
    return ReleaseData(chosen.matrix(), ids, catalogue, filters, data.warnings)


def _require_own_rows_only(filters: Filters, dataset: str, feedback: str) -> None:
    """One user's rows could otherwise decide which rows of all the others count."""
    place = f"Under `sources: {{{dataset}: ...}}`, write"
    if filters.threshold == "mean" and feedback != "events":
        raise UserError(
            f"`threshold: mean` reads every user's rows without noise. {place} a number, such as "
            "`threshold: 4`, or `threshold: none`."
        )
    if filters.min_item_interactions > 1:
        raise UserError(
            f"`min_item_interactions: {filters.min_item_interactions}` counts other users' rows "
            f"without noise. {place} `min_item_interactions: 0`."
        )
