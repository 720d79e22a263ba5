"""Serving a release. It imports neither torch nor Snakemake."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.errors import UserError
from noisyrec.serving.folder import read_model

BLOCK_CELLS = 1 << 22


def load_release(folder: str | os.PathLike[str]) -> "Release":
    """Open a released model.

    Args:
        folder: What `noisyrec release --to` wrote, in this version or an earlier one.

    Returns:
        The model, whose `recommend` serves histories.

    Example:
        >>> len(noisyrec.load_release("Hybrid").recommend(["sku-01", "sku-07"], k=3))
        3
    """
    return Release(Path(folder).expanduser())


class Release:
    """A released model. `items` has the ids of its catalogue, and `card` its card.json."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.items, self._ranker = read_model(folder)
        self._numbers = {item: number for number, item in enumerate(self.items)}

    @property
    def card(self) -> dict[str, Any]:
        return json.loads((self.folder / "card.json").read_bytes())

    def recommend(self, items: Iterable[Any], k: int = 10) -> list[Any]:
        """Return the best items for a history, without those that it holds.

        Args:
            items: The ids of the items that a user has, or a list of such histories. An id that
                the catalogue lacks is ignored, and an empty history gets the popular items.
            k: The most items in a list.

        Returns:
            A list of ids from the best down, or such a list for each history.
        """
        if isinstance(items, str):
            raise UserError(f"a history is a list of ids. Write [{items!r}].")
        if not isinstance(k, int | np.integer) or k < 1:
            raise UserError(f"k should be a whole number from 1 up, not {k!r}.")
        given = list(items)
        nested = [isinstance(one, Iterable) and not isinstance(one, str) for one in given]
        if not any(nested):
            return self._lists([given], k)[0]
        if not all(nested):
            raise UserError("give either ids, or lists of ids, and not both.")
        size = max(1, BLOCK_CELLS // len(self.items))
        blocks = (given[start : start + size] for start in range(0, len(given), size))
        return [found for block in blocks for found in self._lists(block, k)]

    def _lists(self, histories: list[Iterable[Any]], k: int) -> list[list[str]]:
        cells = [
            (user, self._numbers[text])
            for user, history in enumerate(histories)
            for text in map(_as_id, history)
            if text in self._numbers
        ]
        users, items = np.array(cells, np.int32).reshape(-1, 2).T
        shape = (len(histories), len(self.items))
        profiles = csr_array((np.ones(len(users), bool), (users, items)), shape)
        scores = self._ranker.scores(profiles.astype(np.float32))
        scores[users, items] = -np.inf
        return [[self.items[item] for item in _best(row, k)] for row in scores]


def _as_id(item: Any) -> str:
    """Ids are text. A column of whole numbers turns into floats once it has an empty cell."""
    return str(int(item)) if isinstance(item, float) and item.is_integer() else str(item).strip()


def _best(scores: np.ndarray, k: int) -> np.ndarray:
    """Ties follow the catalogue's order."""
    last = -min(k, len(scores))
    found = np.flatnonzero((scores >= np.partition(scores, last)[last]) & (scores > -np.inf))
    return found[np.argsort(-scores[found], kind="stable")[:k]]
