"""Writing a CSV file that a spreadsheet opens as data."""

from pathlib import Path

import pandas as pd

_FORMULA = r"^([=+\-@\t\r])"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, with an apostrophe before text that a spreadsheet would run as a formula."""
    guarded = {
        name: texts.str.replace(_FORMULA, r"'\1", regex=True)
        for name, texts in table.items()
        if texts.dtype == "str" and texts.str.match(_FORMULA).any()
    }
    table.assign(**guarded).to_csv(path, index=False)
