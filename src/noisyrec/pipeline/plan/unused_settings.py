"""These have moved."""

from noisyrec.pipeline.plan.suitability import idle_settings

__all__ = ["idle_settings"]
