"""Scores from a RecBole model."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import init_seed
from torch import Tensor

from noisyrec.models.epochs import Frozen
from noisyrec.models.recbole import setup  # noqa: F401  (its workarounds apply to scoring too)
from noisyrec.parallel import spans

# Some models expand every (user, item) pair into a vector, or into a whole image.
CELLS_AT_ONCE = 1 << 19
PAIRS_AT_ONCE = 4096


@torch.no_grad()
def score_users(model: Any, users: slice | np.ndarray) -> Tensor:
    """A users x items block in our numbering, without the padding item."""
    ids = torch.arange(1, model.n_users, device=model.device)[users]
    blocks = [_score(model, part) for part in ids.split(max(1, CELLS_AT_ONCE // model.n_items))]
    return torch.cat(blocks)[:, 1:].to(model.device, torch.float32).contiguous()


def _score(model: Any, users: Tensor) -> Tensor:
    if type(model).full_sort_predict is not AbstractRecommender.full_sort_predict:
        scores = model.full_sort_predict(Interaction({model.USER_ID: users}))
        return scores.reshape(len(users), -1)
    every_pair = torch.cartesian_prod(users, torch.arange(model.n_items, device=model.device))
    batches = (every_pair[part] for part in spans(len(every_pair), PAIRS_AT_ONCE))
    scores = [
        model.predict(
            Interaction({model.USER_ID: batch[:, 0], model.ITEM_ID: batch[:, 1]})
        ).flatten()
        for batch in batches
    ]
    return torch.cat(scores).reshape(len(users), -1)


class RecBoleScorer:
    # Models cache their last propagation, and some draw random numbers.
    thread_safe = False

    def __init__(self, model: Any, seed: int) -> None:
        self._frozen, self._seed = Frozen(model), seed

    @cached_property
    def _model(self) -> Any:
        model = self._frozen.model
        init_seed(self._seed, reproducibility=True)
        return model

    def scores(self, users: np.ndarray) -> np.ndarray:
        return score_users(self._model, users).numpy()
