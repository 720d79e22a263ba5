"""These have moved."""

from noisyrec.models.training.by_epochs import PROGRESS_SECONDS, best_epoch, run_epochs

__all__ = ["PROGRESS_SECONDS", "best_epoch", "run_epochs"]
