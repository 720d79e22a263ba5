"""From ratings to positives, as in Müllner et al. 2024."""

import math

import duckdb
import pyarrow as pa

from noisyrec.errors import UserError

# A rating that equals the mean passes, however the mean was rounded.
TOLERANCE = 1e-12


def select_positives(
    database: duckdb.DuckDBPyConnection,
    threshold: str | float,
    min_user_interactions: int,
    min_item_interactions: int,
) -> tuple[pa.Table, dict[str, float | None]]:
    """The positives of the table `raw`, and an account of the rows that are not among them.

    A repeated pair takes the mean of its ratings. The mean threshold is taken before pruning.
    Pruning counts every rating, low ones too, and repeats until nothing changes.
    """

    def count(query: str, *parameters: float) -> int:
        return database.execute(query, parameters).fetchall()[0][0]

    account: dict[str, float | None] = {"rows_read": (read := count("SELECT count(*) FROM raw"))}
    database.execute(
        'CREATE TABLE scores AS SELECT "user", item, favg(rating) AS rating FROM raw GROUP BY ALL'
    )
    left = count("SELECT count(*) FROM scores")
    account["repeats_merged"] = read - left
    if threshold == "mean":
        ratings = database.sql("SELECT rating FROM scores").fetchnumpy()["rating"]
        threshold = math.fsum(ratings) / len(ratings)  # Exact, so the same in any order.

    minimums = {"user": min_user_interactions, "item": min_item_interactions}
    pruned = dict.fromkeys(minimums, 0)
    before = None
    while left != before:
        before = left
        for side, minimum in minimums.items():
            rare = f'SELECT "{side}" FROM scores GROUP BY ALL HAVING count(*) < ?'
            removed = count(f'DELETE FROM scores WHERE "{side}" IN ({rare})', minimum)
            pruned[side] += removed
            left -= removed
            if not left:
                raise UserError(f"`min_{side}_interactions: {minimum}` leaves no rows. Lower it.")
    account |= {f"rows_of_rare_{side}s": rows for side, rows in pruned.items()}

    cut = None if threshold == "none" else float(threshold)
    lowest = -math.inf if cut is None else cut - TOLERANCE * abs(cut)
    below = count("DELETE FROM scores WHERE rating < ?", lowest)
    if below == left:
        raise UserError(f"no rating reaches the threshold of {cut:g}. Lower `threshold`.")
    account |= {"threshold": cut, "rows_below_threshold": below}
    return database.sql('SELECT "user", item FROM scores').to_arrow_table(), account
