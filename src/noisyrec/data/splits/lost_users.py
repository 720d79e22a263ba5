"""A warning for filters that drop many users, since a study then speaks of the others only."""

from collections.abc import Mapping
from typing import Any

MANY = 1 / 5
# By column of `datasets.parquet`: how these users were lost, and the setting that keeps them.
CAUSES = {
    "users_not_selected": ("have only rows that are left out", "`where`, `drop` or `unrated`"),
    "users_pruned": (
        "have too few rows, or only rare items",
        "`min_user_interactions` or `min_item_interactions`",
    ),
    "users_without_positives": ("have no row that reaches the threshold", "`threshold`"),
    "users_unused": ("have too few positives to split", "`threshold`"),
}


def lost_users_warning(account: Mapping[str, Any]) -> list[str]:
    lost = {cause: account[cause] for cause in CAUSES if account.get(cause)}
    total = account["users_before_filters"] + account.get("users_not_selected", 0)
    if sum(lost.values()) <= MANY * total:
        return []
    each = "; ".join(f"{count:,} {CAUSES[cause][0]}" for cause, count in lost.items())
    return [
        f"{sum(lost.values()):,} of the {total:,} users are left out ({each}), so the results say "
        f"nothing of them. To keep more, loosen {CAUSES[max(lost, key=lost.__getitem__)][1]}."
    ]
