"""These have moved."""

from noisyrec.pipeline.plan.split_jobs import PrivacyJobs

__all__ = ["PrivacyJobs"]
