"""Read what the steps have stored, and label it with the cell or run that it belongs to."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.data.index import read_table


def read(folder: str, name: str) -> pd.DataFrame:
    return read_table(Path(folder) / f"{name}.parquet").to_pandas(use_threads=False)


def read_json(folder: str, name: str) -> Any:
    return json.loads((Path(folder) / f"{name}.json").read_text())


def keyed(table: pd.DataFrame, keys: Sequence[str], values: Iterable[Any]) -> pd.DataFrame:
    """Return `table` behind the columns `keys`, each of which holds one of the `values`."""
    first = dict(zip(keys, values, strict=True))
    return pd.concat([pd.DataFrame(first, index=table.index), table], axis=1)


def joined(tables: Iterable[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """Put tables below one another. Without any rows, the result still has `columns`."""
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=list(columns))
