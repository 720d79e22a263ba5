"""Scoring users with a RecBole model, while it trains and after it is stored."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import init_seed
from torch import Tensor

from noisyrec.data.matrix import positions
from noisyrec.models.epochs import Frozen
from noisyrec.models.recbole.setup import in_order  # Its workarounds apply to scoring too.
from noisyrec.parallel import spans
from noisyrec.serving.histories import Histories

# Some models expand every (user, item) pair into a vector, or into a whole image.
CELLS_AT_ONCE = 1 << 19
PAIRS_AT_ONCE = 4096


@torch.no_grad()
def score_blocks(
    model: Any, ids: np.ndarray, histories: Histories | None = None, seed: int = 0
) -> Iterator[tuple[slice, Tensor]]:
    """Yield the scores of RecBole's users `ids`, a block at a time and without the padding item.

    A sequential model also reads their `histories`.
    """
    for block in spans(len(ids), max(1, CELLS_AT_ONCE // model.n_items)):
        fields = {model.USER_ID: ids[block]}
        if histories is not None:
            fields |= _sequences(model, histories[block], seed)
        given = Interaction({name: torch.from_numpy(values) for name, values in fields.items()})
        scores = _score(model, given.to(model.device)).reshape(len(given), -1)
        yield block, scores[:, 1:].to(model.device, torch.float32).contiguous()


def _score(model: Any, given: Interaction) -> Tensor:
    if type(model).full_sort_predict is not AbstractRecommender.full_sort_predict:
        return model.full_sort_predict(given)
    items = torch.arange(model.n_items, device=model.device)
    scores = []
    for batch in torch.cartesian_prod(given[model.USER_ID], items).split(PAIRS_AT_ONCE):
        asked = Interaction({model.USER_ID: batch[:, 0], model.ITEM_ID: batch[:, 1]})
        scores.append(model.predict(asked).flatten())
    return torch.cat(scores)


def _sequences(model: Any, histories: Histories, seed: int) -> dict[str, np.ndarray]:
    """Return the fields in which a sequential model reads each history's latest events."""
    (users, items), longest = in_order(histories, seed), model.max_seq_length
    sizes = np.bincount(users, minlength=histories.shape[0])
    places = positions(users) - np.maximum(sizes - longest, 0)[users]
    users, items, places = (values[places >= 0] for values in (users, items, places))
    sizes = np.clip(sizes, 1, longest)
    padded_after, padded_before = np.zeros((2, len(sizes), longest), np.int64)
    padded_after[users, places] = padded_before[users, places - sizes[users]] = items + 1
    name = model.ITEM_SEQ
    return {name: padded_after, f"Inverse_{name}": padded_before, model.ITEM_SEQ_LEN: sizes}


class RecBoleScorer:
    """A stored RecBole model. A sequential one comes with the `histories` that it scores."""

    # Models cache their last propagation, and some draw random numbers.
    thread_safe = False

    def __init__(self, model: Any, histories: Histories | None, seed: int) -> None:
        self._frozen, self._histories, self._seed = Frozen(model), histories, seed
        self._n_users = None if histories is None else histories.shape[0]

    @cached_property
    def _model(self) -> Any:
        model = self._frozen.model
        init_seed(self._seed, reproducibility=True)
        return model

    def for_profiles(self, histories: Histories) -> Self:
        other = copy.copy(self)
        other._histories = histories
        return other

    def scores(self, users: np.ndarray) -> np.ndarray:
        ids, histories = users.astype(np.int64) + 1, self._histories
        if histories is not None:
            # Some models have a vector for each user. Strangers get that of RecBole's padding.
            ids *= histories.shape[0] == self._n_users
            histories = histories[users]
        blocks = score_blocks(self._model, ids, histories, self._seed)
        return torch.cat([scores for _, scores in blocks]).numpy()
