"""Storing a trained model, which may be a user's own, and asking it for scores."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from noisyrec.errors import Diverged, UserError
from noisyrec.serving.ranker import RankerScorer

MODEL_FILE = "model.bin"


class Scorer(Protocol):
    """A trained model. It may set `thread_safe`, and `block_cells` to be asked for more at once."""

    def scores(self, users: np.ndarray) -> np.ndarray:
        """Return a users x items block. An item that the model cannot score has -inf."""


def checked_scores(scorer: Scorer, users: np.ndarray, n_items: int) -> np.ndarray:
    """Return the users' scores, in an array that the model does not share."""
    given = scorer.scores(users.copy())
    if np.shape(given) != (len(users), n_items) or np.asarray(given).dtype == object:
        raise UserError(
            f"`scores` should return a dense array of shape {(len(users), n_items)}, "
            f"not a {type(given).__name__} of shape {np.shape(given)}."
        )
    given = np.asarray(given)
    # A ranker returns a new array, and a copy would take as long as the ranking.
    copy = None if isinstance(scorer, RankerScorer) and given.flags.owndata else True
    scores = np.array(given, np.result_type(given, np.float32), order="C", copy=copy)
    if not scores.max(initial=0) < np.inf:
        raise Diverged("the model gives NaN scores or infinite ones. Try a lower `learning_rate`.")
    return scores


def save_scorers(scorers: Mapping[str, Any], folder: Path) -> None:
    """Store the scorer of each held-out part. One that serves both is stored once."""
    with (folder / MODEL_FILE).open("wb") as file:
        pickle.dump(scorers, file, protocol=5)


def load_scorers(folder: Path) -> Mapping[str, Any]:
    with (folder / MODEL_FILE).open("rb") as file:
        return pickle.load(file)
