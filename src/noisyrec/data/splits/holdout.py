"""These have moved."""

from noisyrec.data.splits.at_random import holdout, share_of, with_validation

__all__ = ["holdout", "share_of", "with_validation"]
