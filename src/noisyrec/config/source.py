"""The settings of one entry under `sources`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WrapValidator, model_validator

from noisyrec.config.values import Count, Real, Settings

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


Threshold = Annotated[Literal["mean", "none"] | Real | None, WrapValidator(_threshold)]
Edges = Annotated[list[Real], Field(min_length=1), AfterValidator(_ascending)]


class Columns(Settings):
    user: str | None = None
    item: str | None = None
    rating: str | None = None
    count: str | None = None
    # In the attribute files.
    user_key: str | None = None
    item_key: str | None = None
    provider: str | None = None

    def named(self, *roles: str) -> dict[str, str]:
        return self.model_dump(include=set(roles), exclude_none=True)


class Source(Settings):
    path: Path | None = None
    train: Path | None = None
    valid: Path | None = None
    test: Path | None = None
    users: Path | None = None
    items: Path | None = None
    columns: Columns = Columns()
    feedback: Literal["ratings", "counts", "events"] | None = None
    header: bool = True
    quotes: bool = True
    decimal: Literal[".", ","] | None = None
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
        if not self.header and not (self.columns.user and self.columns.item):
            raise ValueError("without a header, number the columns: `columns: {user: 1, item: 2}`")
        return self
