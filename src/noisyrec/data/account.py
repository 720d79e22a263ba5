"""The account of a file's rows: each one that was read is dropped for one cause, or kept."""

# By column of `datasets.parquet`. Results of an earlier release may lack some.
ACCOUNT = {
    "rows_read": "Read",
    "rows_without_item": "Without an item",
    "rows_without_plays": "With a count of 0",
    "rows_in_earlier_part": "Also in an earlier part",
    "repeats_merged": "Merged into an equal pair",
    "rows_of_rare_users": "Of users with too few rows",
    "rows_of_rare_items": "Of items with too few rows",
    "rows_below_threshold": "Below the threshold",
    "interactions": "Kept",
}
