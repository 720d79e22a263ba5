"""From a trained model to the arrays that its release serves."""

import numpy as np

from noisyrec.models.content import Content
from noisyrec.models.contract import Model
from noisyrec.models.hybrid.private import PrivateHybrid
from noisyrec.models.linear.private_als import PrivateALS
from noisyrec.models.linear.private_ease import PrivateEASE
from noisyrec.serving.folder import ContentRanker, Served
from noisyrec.serving.kept_ranker import AlsRanker, EaseRanker


def ranker_of(model: Model) -> Served:
    match model:
        case PrivateHybrid():
            return model.ranker
        case Content():
            return ContentRanker(model.features)
        case PrivateEASE():
            return EaseRanker(*_spread(model, "halves"))
        case PrivateALS():
            return AlsRanker(*_spread(model, "items"), model.confidence)
    raise TypeError(model)


def _spread(
    model: PrivateEASE | PrivateALS, name: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, which items are kept, and the vectors, each in the catalogue's order."""
    counts, places = model.item_counts, model.order[: model.n_kept]
    own = getattr(model, name) if model.n_kept else np.zeros((0, 0))
    vectors = np.zeros((len(counts), own.shape[1]), np.float32)
    vectors[places] = own
    return counts, np.isin(np.arange(len(counts)), places), vectors
