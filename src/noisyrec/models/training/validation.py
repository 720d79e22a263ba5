"""These have moved."""

from noisyrec.models.training.by_epochs import Validation

__all__ = ["Validation"]
