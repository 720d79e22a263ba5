"""Give each user of a split their groups, and each item its provider."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.data.attributes import read_groups, read_providers
from noisyrec.data.checksums import verified
from noisyrec.data.index import read_numbers
from noisyrec.data.splits.split import Split
from noisyrec.pipeline.specs.reading import Attributes
from noisyrec.pipeline.steps.task import Task

log = logging.getLogger(__name__)


def run(task: Task, spec: Attributes) -> None:
    split = Split(Path(spec.split))
    users, items = (
        pd.Index(ids.to_pandas()) for ids in (split.everyone.users, split.everyone.items)
    )
    groups, providers, warnings = pd.DataFrame(index=users), pd.DataFrame(index=items), list[str]()
    if files := [file for file in spec.files if file.part == "user"]:
        groups, warnings = read_groups(files, users, spec.groups, spec.bins, task.out)
    for file in (file for file in spec.files if file.part == "item"):
        [numbers] = read_numbers(Path(spec.split, "split.parquet"), {"item": split.everyone.items})
        sizes = pd.Series(np.bincount(numbers, minlength=len(items)), items)
        providers, more = read_providers(file, sizes, task.out)
        providers, warnings = providers.rename(columns=lambda _: "provider"), warnings + more
    for file in spec.files:
        verified(vars(file))
    for warning in warnings:
        log.warning(warning)
    groups.attrs["warnings"] = warnings  # They join those of the rows in `datasets.parquet`.
    groups.to_parquet(task.out / "groups.parquet")
    providers.to_parquet(task.out / "providers.parquet")
