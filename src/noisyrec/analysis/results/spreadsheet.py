"""Writing a CSV file that a spreadsheet opens as data."""

from pathlib import Path

import pandas as pd


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, with an apostrophe before text that a spreadsheet would run as a formula."""
    guarded = {
        name: table[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        for name in table.select_dtypes("str")
    }
    table.assign(**guarded).to_csv(path, index=False)
