"""These have moved."""

from noisyrec.pipeline.specs.privacy import Attack, QueriedModel, TopK

__all__ = ["Attack", "QueriedModel", "TopK"]
