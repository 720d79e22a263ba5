"""What each attack learns in each cell, over its seeds."""

from collections.abc import Sequence
from functools import cache

import pandas as pd

from noisyrec.analysis.results.cell import CELL
from noisyrec.analysis.results.notice import Notice
from noisyrec.analysis.statistics.attack_summary import COLUMNS, summarise
from noisyrec.pipeline.specs.results import AttackRecord
from noisyrec.pipeline.tables.stored import joined, keyed, read

KEYS = [*CELL, "attack", "sees"]


def attacks_table(
    records: Sequence[AttackRecord], min_group_size: int
) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the table, and a notice for each attack that had nothing to measure."""

    @cache
    def over_seeds(*folders: str) -> pd.DataFrame:
        return summarise([read(folder, "figures") for folder in folders], min_group_size)

    tables = [
        keyed(over_seeds(*one.seeds), one.cell, CELL, attack=one.attack, sees=one.sees)
        for one in records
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
    return joined(tables, [*KEYS, *COLUMNS]), notices
