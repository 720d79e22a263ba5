"""What each setting guarantees, to whom, and what its check found."""

from collections import defaultdict
from operator import attrgetter
from typing import Any

import pandas as pd

from noisyrec.analysis.results.cell import Cell
from noisyrec.analysis.results.notice import Notice
from noisyrec.pipeline.specs.results import Aggregate, PrivacyRecord
from noisyrec.pipeline.tables.stored import read, read_json
from noisyrec.privacy.guarantees import kinds
from noisyrec.privacy.guarantees.guarantee import Evidence

KEYS = ["dataset", "protocol", "model", "mechanism", "epsilon"]
FLAGS = ["search_step", "releasable_model"]


def privacy_table(study: Aggregate, datasets: pd.DataFrame) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the privacy table, and what the trainings and the checks have to say."""
    keys_of, sizes = attrgetter(*KEYS), datasets.set_index(KEYS[:2])
    folders: dict[Cell, set[str]] = defaultdict(set)
    for run in study.runs:
        folders[run.cell.plain] |= {fold.training for fold in run.folds}
    rows, notices = [], []
    for record in study.privacy:
        trainings = [read_json(folder, "released") for folder in sorted(folders[record.cell])]
        size = sizes.loc[record.cell.place]
        evidence = Evidence(
            epsilon=record.cell.epsilon,
            unit=record.unit,
            delta=study.config["delta"],
            proven=record.proven,
            check=_checked(record),
            trainings=trainings,
            users=int(size["users"]),
            profile_items=int(size["profile_items"]),
        )
        guarantee, found = kinds.KINDS[record.trust].established(evidence)
        said = [text for training in trainings for text in training.get("notices", ())]
        notices += [Notice(text, *keys_of(record.cell)) for text in [*said, *found]]
        keys = dict(zip(KEYS, keys_of(record.cell), strict=True))
        rows.append(
            keys | kinds.as_row(guarantee) | {name: getattr(record, name) for name in FLAGS}
        )
    table = pd.DataFrame(rows, columns=list(dict.fromkeys([*KEYS, *kinds.COLUMNS, *FLAGS])))
    return table.astype(dict.fromkeys(FLAGS, bool)), notices


def _checked(record: PrivacyRecord) -> dict[str, Any] | None:
    if not record.check:
        return None
    if kinds.KINDS[record.trust].perturbs_rows:
        return read(record.check, "audit").iloc[0].to_dict()
    return read_json(record.check, "replay") | {"log": f"{record.check}/log.txt"}
