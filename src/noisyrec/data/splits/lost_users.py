"""These have moved."""

from noisyrec.data.splits.row_counts import CAUSES, MANY, lost_users_warning

__all__ = ["CAUSES", "MANY", "lost_users_warning"]
