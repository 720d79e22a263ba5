"""Scores from a RecBole model."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import init_seed
from torch import Tensor

from noisyrec.data.matrix import positions
from noisyrec.models.epochs import Frozen
from noisyrec.models.recbole import setup  # noqa: F401  (its workarounds apply to scoring too)
from noisyrec.parallel import spans
from noisyrec.serving.histories import Histories

# Some models expand every (user, item) pair into a vector, or into a whole image.
CELLS_AT_ONCE = 1 << 19
PAIRS_AT_ONCE = 4096


@torch.no_grad()
def score_users(model: Any, users: slice | np.ndarray) -> Tensor:
    """Return a users x items block in our numbering, without the padding item."""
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


def in_order(histories: Histories, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the events' users and items, first to last. The seed orders those of equal age."""
    users, items, ages = histories.events()
    shuffled = np.random.default_rng(seed).random(histories.shape[1])[items]
    order = np.lexsort((shuffled, -ages, users))
    return users[order], items[order]


@torch.no_grad()
def score_sequences(model: Any, histories: Histories, ids: np.ndarray, seed: int) -> Tensor:
    """Score the next item of each history, from its latest events. `ids` are RecBole's users."""
    (users, items), longest = in_order(histories, seed), model.max_seq_length
    sizes = np.bincount(users, minlength=len(ids))
    places = positions(users) - np.maximum(sizes - longest, 0)[users]
    users, items, places = (values[places >= 0] for values in (users, items, places))
    sizes = np.clip(sizes, 1, longest)
    padded_after, padded_before = np.zeros((2, len(ids), longest), np.int64)
    padded_after[users, places] = padded_before[users, places - sizes[users]] = items + 1
    fields = {model.USER_ID: ids, model.ITEM_SEQ: padded_after, model.ITEM_SEQ_LEN: sizes}
    fields[f"Inverse_{model.ITEM_SEQ}"] = padded_before
    given = Interaction({name: torch.from_numpy(values) for name, values in fields.items()})
    size = max(1, CELLS_AT_ONCE // model.n_items)
    blocks = [
        model.full_sort_predict(given[part].to(model.device)) for part in spans(len(ids), size)
    ]
    return torch.cat(blocks)[:, 1:].to(model.device, torch.float32).contiguous()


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


class SequenceScorer(RecBoleScorer):
    def __init__(self, model: Any, seed: int, histories: Histories) -> None:
        super().__init__(model, seed)
        self._histories, self._n_users = histories, histories.shape[0]

    def for_profiles(self, histories: Histories) -> "SequenceScorer":
        other = copy.copy(self)
        other._histories = histories
        return other

    def scores(self, users: np.ndarray) -> np.ndarray:
        # Some models have a vector for each user. Strangers get that of RecBole's padding.
        ids = (users + 1) * (self._histories.shape[0] == self._n_users)
        return score_sequences(self._model, self._histories[users], ids, self._seed).numpy()
