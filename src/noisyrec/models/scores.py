"""Asking a trained model, which may be a user's own, for scores."""

from typing import Protocol

import numpy as np

from noisyrec.errors import Diverged, UserError

BLOCK_CELLS = 1 << 22


class Scorer(Protocol):
    """A trained model. It may set `thread_safe`, and `block_cells` to be asked for more at once."""

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A users x items block. An item that the model cannot score has -inf."""


def checked_scores(scorer: Scorer, users: np.ndarray, n_items: int) -> np.ndarray:
    """The model and the caller share no array, so either may change its own."""
    given = scorer.scores(users.copy())
    if np.shape(given) != (len(users), n_items) or np.asarray(given).dtype == object:
        raise UserError(
            f"`scores` should return a dense array of shape {(len(users), n_items)}, "
            f"not a {type(given).__name__} of shape {np.shape(given)}."
        )
    given = np.asarray(given)
    scores = np.array(given, np.result_type(given, np.float32), order="C")
    if not (scores < np.inf).all():
        raise Diverged("the model gives NaN scores or infinite ones. Try a lower `learning_rate`.")
    return scores
