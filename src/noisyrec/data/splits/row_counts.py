"""Count where the rows of a file went, and warn if many users are lost."""

from collections.abc import Mapping
from typing import Any

# By column of `datasets.parquet`. Results of an earlier release may lack some.
ROW_COUNT_LABELS = {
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
CAUSES = list(ROW_COUNT_LABELS)[1:-1]
# Losing more than this share of the users gets a warning.
MANY = 1 / 5
# By column of `datasets.parquet`: how these users were lost, and the setting that keeps them.
LOST_USERS = {
    "users_not_selected": ("have only rows that are left out", "`where`, `drop` or `unrated`"),
    "users_pruned": (
        "have too few rows, or only rare items",
        "`min_user_interactions` or `min_item_interactions`",
    ),
    "users_without_positives": ("have no row that reaches the threshold", "`threshold`"),
    "users_unused": ("have too few positives to split", "`threshold`"),
}


def lost_users_warning(row_counts: Mapping[str, Any]) -> list[str]:
    lost = {cause: row_counts[cause] for cause in LOST_USERS if row_counts.get(cause)}
    total = row_counts["users_before_filters"] + row_counts.get("users_not_selected", 0)
    if sum(lost.values()) <= MANY * total:
        return []
    each = "; ".join(f"{count:,} {LOST_USERS[cause][0]}" for cause, count in lost.items())
    return [
        f"{sum(lost.values()):,} of the {total:,} users are left out ({each}), so the results say "
        f"nothing of them. To keep more, loosen {LOST_USERS[max(lost, key=lost.__getitem__)][1]}."
    ]
