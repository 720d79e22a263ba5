"""Refusing, before it starts, a job whose dense output would not fit in memory."""

import json
import math
import os
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.plan.job import Job

# At the peak of the hungriest step that handles them.
BYTES_PER_ROW, BYTES_PER_ITEM_PAIR = 100, 28


def flipped_rows(counts: dict[str, Any], epsilon: float) -> float:
    """About how many rows randomized response gives."""
    chance = math.exp(-epsilon) / (1 + math.exp(-epsilon))
    return chance * counts["users"] * counts["items"] + counts.get("interactions", 0)


def counts_of(split: str) -> dict[str, Any]:
    account = Path(split) / "account.json"
    return json.loads(account.read_text()) if account.exists() else {}


def require_room(job: Job) -> None:
    """Silent while the data's size is unknown: that of own data is, until it is preprocessed."""
    counts = job.limit and (counts_of(job.settings["split"]) or job.limit["published"])
    if not job.limit or not counts or job.is_done():
        return
    users, items = counts["users"], counts["items"]
    if job.rule == "train":
        needed, reason = items**2 * BYTES_PER_ITEM_PAIR, f"EASE holds {items:,} x {items:,} arrays"
        remedy = "Prune items with `min_item_interactions`"
    else:
        rows = flipped_rows(counts, job.settings["epsilon"])
        needed = rows * BYTES_PER_ROW
        reason = f"flipping {users:,} x {items:,} cells gives about {rows:,.0f} rows"
        remedy = "Raise epsilon, prune items with `min_item_interactions`"
    limit = job.limit["gigabytes"] or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    if needed / 1e9 > limit:
        raise UserError(
            f"{reason}, which take about {needed / 1e9:,.1f} GB, and the limit is {limit:.3g} GB. "
            f"{remedy}, or set `memory_gb` to what the machine that runs it has."
        )
