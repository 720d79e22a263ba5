"""The tables of what each setting guarantees, and of what the audit and the attacks found."""

from collections import defaultdict
from functools import cache
from operator import attrgetter
from typing import Any

import pandas as pd

from noisyrec.analysis.results.keys import CELL, Cell, Notice
from noisyrec.analysis.results.study import BY_EPSILON, SPLIT
from noisyrec.analysis.statistics.attack_summary import COLUMNS, summarise
from noisyrec.pipeline.specs.results import Aggregate, PrivacyRecord
from noisyrec.pipeline.tables.stored import joined, keyed, read, read_json
from noisyrec.privacy.guarantees import kinds
from noisyrec.privacy.guarantees.guarantee import Evidence

AUDITED = ["dataset", "protocol", "mechanism", "epsilon"]
FLAGS = ["search_step", "releasable_model"]


def privacy_table(study: Aggregate, datasets: pd.DataFrame) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the privacy table, and what the trainings and the checks have to say."""
    keys_of, sizes = attrgetter(*BY_EPSILON), datasets.set_index(SPLIT)
    folders: dict[Cell, set[str]] = defaultdict(set)
    for run in study.runs:
        folders[run.cell.plain] |= {fold.model.folder for fold in run.folds}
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
        keys = dict(zip(BY_EPSILON, keys_of(record.cell), strict=True))
        rows.append(
            keys | kinds.as_row(guarantee) | {name: getattr(record, name) for name in FLAGS}
        )
    table = pd.DataFrame(rows, columns=list(dict.fromkeys([*BY_EPSILON, *kinds.COLUMNS, *FLAGS])))
    return table.astype(dict.fromkeys(FLAGS, bool)), notices


def audit_table(study: Aggregate) -> pd.DataFrame:
    columns = [*AUDITED, "profile", "profile_size", "analytic_epsilon", "audited_epsilon"]
    columns += ["worst_audited_epsilon", "worst_audit_limit", "no_finite_epsilon"]
    tables = (keyed(read(folder, "audit"), AUDITED, keys) for keys, folder in study.audits)
    return joined(tables, columns)


def _checked(record: PrivacyRecord) -> dict[str, Any] | None:
    if not record.check:
        return None
    if kinds.KINDS[record.trust].perturbs_rows:
        return read(record.check, "audit").iloc[0].to_dict()
    return read_json(record.check, "replay") | {"log": f"{record.check}/log.txt"}


def attacks_table(study: Aggregate) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the table, and a notice for each attack that had nothing to measure."""
    records, min_group_size = study.attacks, study.config["report"]["min_group_size"]

    @cache
    def over_seeds(*folders: str) -> pd.DataFrame:
        return summarise([read(folder, "figures") for folder in folders], min_group_size)

    keys = [*CELL, "attack", "sees"]
    tables = [
        keyed(over_seeds(*one.seeds), keys, [*one.cell, one.attack, one.sees]) for one in records
    ]
    notices = [
        Notice(
            f"The attack {record.attack} has no result on the {record.sees} of "
            f"{record.cell.dataset}, under {record.cell.protocol}: too few users of each kind to "
            "tell apart.",
            *record.cell.place,
        )
        for record, table in zip(records, tables, strict=True)
        if table.empty
    ]
    return joined(tables, [*keys, *COLUMNS]), notices
