"""The steps that fetch and read a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from noisyrec.pipeline.specs.base import Folder, Spec, frozen


@frozen
class Download(Spec):
    step = "download"

    url: str
    checksum: str | None
    path: str
    # All the files of the dataset, for one that has to be fetched by hand.
    names: Sequence[str]


@frozen
class InputFile:
    """A data file. Its content is part of a job's recipe, and its place is not."""

    part: str
    checksum: str
    layout: Mapping[str, Any]
    path: str = field(compare=False)


@frozen
class Filters:
    threshold: str | float
    min_user_interactions: int
    min_item_interactions: int
    merge_last: bool = False


@frozen
class Preprocess(Spec):
    step = "preprocess"
    outputs = (
        "split.parquet",
        "split.npz",
        "stages.npz",
        "users.parquet",
        "items.parquet",
        "account.json",
    )

    files: Sequence[InputFile]
    filters: Filters
    published: Mapping[str, int]
    # Without one, the files are the parts.
    protocol: str | None
    by_time: bool
    repeats: bool
    protocol_settings: Mapping[str, Any]
    split_seed: int


@frozen
class Attributes(Spec):
    step = "attributes"
    outputs = ("groups.parquet", "providers.parquet")

    split: Folder
    files: Sequence[InputFile]
    groups: Sequence[str] | None
    bins: Mapping[str, Sequence[float]]


@frozen
class Features(Spec):
    step = "features"
    outputs = ("items.parquet", "features.npz")

    files: Sequence[InputFile]
