"""The groups that every study has, and the columns that name a group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

ALL = "all"
LOW, MIDDLE, HIGH = "U_low", "U_mid", "U_high"
# Across an attribute's groups: the mean of their figures, and the largest minus the smallest.
BUCKETED, GAP = "bucketed", "gap"


class Group(NamedTuple):
    """A group of users, or a figure across an attribute's groups, as the tables name it.

    `group` is a label and is never parsed, since names and values may be any text.
    """

    group: str
    attribute: str | None = None
    member: str | None = None
    across: str | None = None

    @classmethod
    def of(cls, attribute: str, member: str) -> "Group":
        return cls(f"{attribute}={member}", attribute, member)

    @classmethod
    def in_row(cls, row: Mapping[str, Any]) -> "Group":
        """Return the group of a table's row, in which an empty cell is NaN and not None."""
        label, *others = (row[name] for name in cls._fields)
        return cls(label, *(one if isinstance(one, str) else None for one in others))

    @classmethod
    def over(cls, attribute: str, across: str) -> "Group":
        return cls(f"{attribute}:{across}", attribute, across=across)


GROUP = list(Group._fields)
