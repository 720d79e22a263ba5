"""The groups that every study has, and the columns that name a group."""

from typing import NamedTuple

import pandas as pd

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
    def over(cls, attribute: str, across: str) -> "Group":
        return cls(f"{attribute}:{across}", attribute, across=across)


GROUP = list(Group._fields)


def groups_of(rows: pd.DataFrame) -> list[Group]:
    """Return the group that each row of a table belongs to. An empty cell becomes None."""
    return [*map(Group._make, rows[GROUP].to_numpy(object, na_value=None))]
