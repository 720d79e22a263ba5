"""`noisyrec init`: what a data file holds, and a first config for it."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import WHOLE, data_files
from noisyrec.config.names import MODELS
from noisyrec.config.source import Source
from noisyrec.config.validate import validate
from noisyrec.data.account import ACCOUNT
from noisyrec.data.attributes import read_attributes
from noisyrec.data.groups import groups_of
from noisyrec.data.positives import Selection, select_positives
from noisyrec.data.reading import Interactions, read_interactions
from noisyrec.errors import UserError, naming

# The paper's 20, unless that would drop more than half of the rows.
MIN_USER_ROWS = (20, 10, 5, 3)
_THRESHOLD_MEANS = {
    "ratings": "ratings at or above it are positives",
    "counts": "on counts scaled to 1..5 per user",
    "events": "every pair is a positive",
}


def start(given: dict[str, Any], target: Path) -> str:
    """Write the config of a source to `target`, and return what was understood of its files."""
    name = _dataset_name(Path(given["path"]))
    source = validate(Source, given)
    files = data_files(name, source)
    rows: dict[str, Any] = {"path": str(files.rows[WHOLE].path), "layout": files.rows[WHOLE].layout}
    columns = source.columns.model_dump(exclude_none=True)
    data = read_interactions([rows], columns, source.feedback, threads=os.cpu_count() or 1)
    pairs_per_user = np.bincount(select_positives(data, "none", 0, 0).rows.users)
    keeps_half = (
        n
        for n in MIN_USER_ROWS
        if pairs_per_user[pairs_per_user >= n].sum() * 2 >= pairs_per_user.sum()
    )
    minimum = next(keeps_half, MIN_USER_ROWS[-1])
    threshold = "none" if data.feedback == "events" else "mean"
    with naming(rows["path"]):
        if pairs_per_user.max() < minimum:
            raise UserError(
                f"no user has {minimum} items, which a split needs. Check {data.columns}."
            )
        chosen = select_positives(data, threshold, minimum, 0)
    lines = list(_describe(rows["path"], data, chosen, minimum))
    for file in files.users:
        table = read_attributes(
            {"path": str(file.path), "layout": file.layout}, "user", columns, list
        )
        known = chosen.index.users.to_pandas().isin(table.index).sum()
        with naming(file.path):
            groups = ", ".join(groups_of(table, {}, source.decimal, asked_for=False)) or "none"
        lines.append(f"{file.path} has attributes for {known:,} of those users. Groups: {groups}.")
    settings = given | {"columns": columns | data.columns}
    with target.open("x", encoding="utf-8") as config:
        config.write(_config(name, settings, data.feedback, threshold, minimum))
    return "\n".join(lines)


def _dataset_name(path: Path) -> str:
    name = re.sub(r"[^\w-]+", "-", path.name.partition(".")[0]).strip("-_")[:60] or "data"
    return f"my-{name}" if name in DATASETS or name in MODELS else name


def _describe(path: str, data: Interactions, chosen: Selection, minimum: int) -> Iterator[str]:
    users, items = (len(np.unique(numbers)) for numbers in (data.rows.users, data.rows.items))
    sizes = f"{len(data.rows):,} rows, {users:,} users, {items:,} items"
    yield f"{path} holds {data.feedback}: {sizes}."
    yield "Columns: " + ", ".join(f"{role} = {name!r}" for role, name in data.columns.items())
    if data.ignored:
        yield f"Ignored: {', '.join(map(repr, data.ignored))}"
    threshold = chosen.account["threshold"]
    cut = "none" if threshold is None else f"{threshold:.4g}, the mean"
    yield f"Threshold: {cut} ({_THRESHOLD_MEANS[data.feedback]}). Users need {minimum} items."
    counts = chosen.account | {"interactions": len(chosen.rows)}
    yield "Rows:"
    for key, label in ACCOUNT.items():
        if counts[key] or key.startswith(("rows_of_rare", "rows_below", "repeats")):
            yield f"{counts[key]:>14,}  {label.lower()}"
    yield "That leaves {:,} users and {:,} items.".format(*chosen.index.shape)


def _config(
    name: str, settings: dict[str, Any], feedback: str, threshold: str, minimum: int
) -> str:
    def quoted(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)  # JSON is YAML.

    lines = [
        "# docs/configuration.md lists every key.",
        f"study: {quoted(name)}  # names the folder in results/",
        f"datasets: [{quoted(name)}]",
        "models: [ENMF, LightGCN, MultVAE]",
        "epsilons: [5, 2, 1, 0.1]  # smaller is more private; the run without DP is always added",
        "seeds: [0, 1, 2]",
        "# tuning: {ENMF: default}  # search hyperparameters without DP first",
        "sources:",
        f"  {quoted(name)}:",
        *(f"    {key}: {quoted(value)}" for key, value in settings.items()),
        *["    # users: users.csv  # attributes such as age and gender, which become groups"]
        * ("users" not in settings),
        f"    threshold: {threshold}  # {_THRESHOLD_MEANS[feedback]}; mean, none or a number",
        f"    min_user_interactions: {minimum}  # users with fewer items are dropped",
        "    min_item_interactions: 0",
    ]
    return "\n".join([*lines, ""])
