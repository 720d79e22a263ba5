"""The columns that name a result, and the groups that every study has."""

from typing import NamedTuple

CELL = ["dataset", "protocol", "model", "mechanism", "epsilon", "reranker", "reranker_weight"]
RUN = [*CELL, "seed"]

ALL = "all"
LOW, MIDDLE, HIGH = "U_low", "U_mid", "U_high"
# Across an attribute's groups: the mean of their figures, and the largest minus the smallest.
BUCKETED, GAP = "bucketed", "gap"


class Group(NamedTuple):
    """`group` is a label, never parsed: an attribute's name and its values may be any text."""

    group: str
    attribute: str | None = None
    member: str | None = None
    across: str | None = None

    @classmethod
    def of(cls, attribute: str, member: str) -> "Group":
        return cls(f"{attribute}={member}", attribute, member)

    @classmethod
    def over(cls, attribute: str, across: str) -> "Group":
        return cls(f"{attribute}:{across}", attribute, across=across)


GROUP = list(Group._fields)
