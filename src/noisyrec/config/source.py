"""The settings of one entry under `sources`."""

import codecs
import re
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator, model_validator

from noisyrec.values import Count, Real, Settings

FILTERS = {"threshold", "min_user_interactions", "min_item_interactions"}


def _threshold(value: Any, validate: Any) -> Any:
    try:
        return validate("none" if value is None else value)
    except ValueError:
        raise ValueError(f"should be mean, none or a number, not {value!r}") from None


def _ascending(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("should list the bins' lower ends from small to large")
    return edges


def _texts(values: Any) -> list[Any]:
    """Turn a setting into a list of texts. One value may stand without brackets."""
    values = values if isinstance(values, list) else [values]
    if None in values:
        raise ValueError(
            'YAML reads a bare NULL as no value. Write "NULL", or "" for an empty cell'
        )
    spelled = [str(value).lower() if isinstance(value, bool) else value for value in values]
    return [str(value) if isinstance(value, date) else value for value in spelled]


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"should be an encoding such as cp1252 or utf-16, not {name!r}") from None


def _respelling(rule: str) -> str:
    if not re.fullmatch(r"pad-[1-9]\d?|whole|float|lower|upper|unquoted", rule):
        raise ValueError(f"should be whole, float, lower, upper, unquoted or pad-10, not {rule!r}")
    return rule


def _address(url: str) -> str:
    # The config is shown in the report, so a password belongs in ~/.netrc.
    if not re.fullmatch(r"https?://[^/@\s]+/\S+", url):
        raise ValueError("should be a file's http or https address, with any password in ~/.netrc")
    return url


def _checksum(text: str) -> str:
    if not re.fullmatch(r"md5:[\da-f]{32}|sha256:[\da-f]{64}", text.lower()):
        raise ValueError(f"should be sha256: or md5: followed by its hex digits, not {text!r}")
    return text.lower()


Values = Annotated[list[str], BeforeValidator(_texts)]
Threshold = Annotated[Literal["mean", "none"] | Real | None, WrapValidator(_threshold)]
LineParts = Literal[
    "user items",
    "user list",
    "length items",
    "length list",
    "user length items",
    "user length list",
]
Edges = Annotated[list[Real], Field(min_length=1), AfterValidator(_ascending)]


class Columns(Settings):
    user: str | None = None
    item: str | None = None
    rating: str | None = None
    count: str | None = None
    time: str | None = None
    # Numbers that only order one user's rows.
    order: str | None = None
    # In the attribute files.
    user_key: str | None = None
    item_key: str | None = None
    provider: str | None = None

    def named(self, *roles: str) -> dict[str, str]:
        return self.model_dump(include=set(roles), exclude_none=True)


class FileLayout(Settings):
    """Holds the keys that say how a file is read, which the items file can have by itself."""

    separator: Literal["\t", "::", ",", ";", "|", " "] | None = None
    # The lines above the header, or above the first row where there is no header.
    skip_lines: Annotated[Count, Field(le=1_000_000)] | None = None
    row_names: bool | None = None
    quotes: bool | Literal["backslash"] = True
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    sheet: str | None = None
    # The key of JSON, or the element of XML, that holds the rows.
    rows_under: str | None = None
    where: dict[str, Annotated[Values, Field(min_length=1)]] = Field(default={})
    drop: dict[str, Values] = Field(default={})
    fill_down: Values | None = None
    # The column that is alike on all lines of one order, or of one product.
    fill_within: str | None = None


class ItemFileLayout(FileLayout):
    # The column that names the line whose cells a variant shares; "" if there is none.
    parent: str | None = None
    keep: Literal["first"] | None = None
    respell: Annotated[str, AfterValidator(_respelling)] | None = None


class Source(FileLayout):
    path: Path | None = None
    # For a dataset that is downloaded: a mirror, and a checksum in place of the publisher's.
    url: Annotated[str, AfterValidator(_address)] | None = None
    checksum: Annotated[str, AfterValidator(_checksum)] | None = None
    train: Path | None = None
    valid: Path | None = None
    test: Path | None = None
    users: Path | None = None
    items: Path | None = None
    # The columns of `items` that are public. Left out, a built-in dataset has its own.
    features: dict[str, Literal["text", "tags", "category", "number", "vector"]] | None = None
    columns: Columns = Columns()
    feedback: Literal["ratings", "counts", "events"] | None = None
    # Whether buying again counts, so that a list may hold the user's own items.
    repeats: bool = False
    header: bool = True
    decimal: Literal[".", ","] | None = None
    layout: Literal["rows", "lists"] = "rows"
    line_holds: LineParts | None = None
    # Between the items of one cell; "" if a cell is always one item.
    item_separator: str | None = None
    time_format: str | None = None
    # Hours east of UTC, by a zone's abbreviation.
    zones: dict[str, Annotated[Real, Field(ge=-12, le=14)]] | None = None
    unrated: Values | None = None
    item_file: ItemFileLayout = ItemFileLayout()
    # For attribute files without a header.
    user_columns: list[str] | None = None
    item_columns: list[str] | None = None
    groups: list[str] | None = None
    bins: dict[str, Edges] = Field(default={})
    # Left out, the filters follow the protocol.
    threshold: Threshold = None
    min_user_interactions: Count | None = None
    min_item_interactions: Count | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.train or self.valid or self.test) and (
            self.path or not (self.train and self.test)
        ):
            raise ValueError("give either `path`, or `train` and `test` (and `valid`, if any)")
        if self.columns.rating and self.columns.count:
            raise ValueError("name a `rating` column or a `count` column, not both")
        if self.columns.rating and self.feedback not in (None, "ratings"):
            raise ValueError(
                f"`feedback: {self.feedback}` has no `rating` column. Drop one of them"
            )
        if self.columns.count and self.feedback not in (None, "counts"):
            raise ValueError(f"`feedback: {self.feedback}` has no `count` column. Drop one of them")
        if self.layout == "lists":
            if self.columns.named("rating", "count", "time", "order") or self.feedback == "ratings":
                raise ValueError("`layout: lists` has users and items, and no other column")
        elif not self.header and not (self.columns.user and self.columns.item):
            raise ValueError("without a header, number the columns: `columns: {user: 1, item: 2}`")
        return self

    def interaction_columns(self) -> dict[str, str]:
        roles = ("user", "item", "rating", "count", "time", "order")
        return {} if self.layout == "lists" else self.columns.named(*roles)

    def row_filter(self) -> dict[str, Any]:
        """Return those of `where`, `drop`, `unrated` and `fill_down` that are set."""
        keys = {"where", "drop", "unrated", "fill_down"}
        return self.model_dump(include=keys, exclude_defaults=True)
