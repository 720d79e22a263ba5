"""The steps that fetch and read a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from noisyrec.pipeline.specs.base import Code, Folder, Record, Spec


class Download(Spec):
    url: str
    checksum: str | None
    path: str
    # All the files of the dataset, for one that has to be fetched by hand.
    names: Sequence[str]


class InputFile(Record):
    """A data file. Its content is part of a job's recipe, and its place is not."""

    part: str
    checksum: str
    layout: Mapping[str, Any]
    path: str = field(compare=False)
    download: Folder | None = field(default=None, compare=False)


class Filters(Record):
    threshold: str | float
    min_user_interactions: int
    min_item_interactions: int
    merge_last: bool = False


class Preprocess(Spec):
    outputs = (
        "split.parquet",
        "split.npz",
        "stages.npz",
        "users.parquet",
        "items.parquet",
        "row_counts.json",
    )

    files: Sequence[InputFile]
    filters: Filters
    published: Mapping[str, int]
    # Without one, the files are the parts.
    protocol: Code | None
    by_time: bool
    repeats: bool
    protocol_settings: Mapping[str, Any]
    split_seed: int


class Attributes(Spec):
    outputs = ("groups.parquet", "providers.parquet")

    split: Folder
    files: Sequence[InputFile]
    groups: Sequence[str] | None
    bins: Mapping[str, Sequence[float]]


class Features(Spec):
    outputs = ("items.parquet", "features.npz")

    files: Sequence[InputFile]
