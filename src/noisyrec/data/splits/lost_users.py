"""These have moved."""

from noisyrec.data.splits.row_counts import MANY, lost_users_warning

__all__ = ["MANY", "lost_users_warning"]
