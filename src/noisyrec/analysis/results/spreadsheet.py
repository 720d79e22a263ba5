"""Writing a CSV file that a spreadsheet opens as data."""

from pathlib import Path

import pandas as pd


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, with an apostrophe before text that a spreadsheet would run as a formula."""
    texts = set(table.select_dtypes("str").to_numpy(object, na_value="").flat)
    guarded = {text: f"'{text}" for text in texts if text.startswith(tuple("=+-@\t\r"))}
    table.replace(guarded).to_csv(path, index=False)
