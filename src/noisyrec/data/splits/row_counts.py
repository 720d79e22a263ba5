"""The account of a file's rows: each one that was read is dropped for one cause, or kept."""

from collections.abc import Mapping
from typing import Any

# By column of `datasets.parquet`. Results of an earlier release may lack some.
ACCOUNT = {
    "rows_read": "Read",
    "rows_not_selected": "Of a kind that is not selected",
    "rows_without_user": "Without a user, or of a dropped one",
    "rows_without_item": "Without an item, or of a dropped one",
    "rows_with_dropped_value": "With a dropped rating or count",
    "rows_unrated": "Not rated",
    "rows_without_plays": "With a count of 0",
    "rows_in_earlier_part": "Also in an earlier part",
    "repeats_merged": "Merged into an equal pair",
    "rows_of_rare_users": "Of users with too few rows",
    "rows_of_rare_items": "Of items with too few rows",
    "rows_of_new_users": "After the cut, of users that training lacks",
    "rows_below_threshold": "Below the threshold",
    "rows_of_new_items": "After the cut, of items that training lacks",
    "interactions": "Kept",
}
CAUSES = list(ACCOUNT)[1:-1]


def describe_unseen(account: Mapping[str, Any], effect: str) -> list[str]:
    """A warning, if the test rows have users or items that the training rows lack."""
    users, items = account["unseen_test_users"], account["unseen_test_items"]
    sentence = f"Training lacks {users:,} of the test rows' users and {items:,} of their items."
    return [f"{sentence} {effect}"] if users or items else []
