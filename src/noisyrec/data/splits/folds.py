"""These have moved."""

from noisyrec.data.splits.at_random import item_folds, user_folds

__all__ = ["item_folds", "user_folds"]
