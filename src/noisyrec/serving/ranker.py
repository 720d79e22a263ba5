"""The contract of a ranker: a trained model's arrays, and the rule that scores items from them.

A study, an attack and a release all score through it, so what was measured is what is served.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from .errors import UserError
from .histories import Histories

# Users are scored in blocks of about so many users x items.
BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Ranker:
    """The base of all rankers. A subclass is a frozen dataclass that defines `scores`.

    A release stores its fields. Each is an array or a sparse matrix with a row for each item,
    unless `shared` names it. A shared field is a small array, or anything that JSON can hold.

    Example:
        >>> from dataclasses import dataclass
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> @dataclass(frozen=True)
        ... class ByCounts(noisyrec.Ranker):
        ...     counts: np.ndarray
        ...
        ...     def scores(self, histories):
        ...         return np.tile(self.counts, (histories.rows.shape[0], 1))
        >>> ByCounts(np.array([3.0, 5.0])).scores(noisyrec.Histories(csr_array((1, 2))))
        array([[3., 5.]])
    """

    shared: ClassVar[tuple[str, ...]] = ()
    # Whether `scores` looks at the histories' ages and counts.
    reads_time: ClassVar[bool] = False

    def scores(self, histories: Histories) -> np.ndarray:
        """Score every item for each history.

        Args:
            histories: The users to score, whether or not the training saw them.

        Returns:
            A new users x items array. An item with -inf is never listed.
        """
        raise NotImplementedError

    def similarities(self, item: int) -> np.ndarray:
        """Say how much each item is like one of them.

        Args:
            item: The number of that item's row.

        Returns:
            A new array with a value for each item. Only those above 0 are listed.
        """
        raise UserError("this model does not know which items are alike. Release Hybrid for that.")

    def with_items(self, n_items: int, features: csr_array) -> Self:
        """Take in new items, which follow the old ones.

        Args:
            n_items: The number of items, old and new.
            features: A row for each of those, in the encoding that the model was trained with.

        Returns:
            A ranker of all of them.
        """
        raise UserError("this model cannot take new items: its ranker has no method `with_items`.")

    def __getstate__(self) -> dict[str, Any]:
        # What a ranker has cached can be computed again.
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class FactorRanker(Ranker):
    """A ready-made ranker for a model of low rank, which every install of noisyrec can serve.

    Item i scores `biases[i]`, plus `inputs[j] @ outputs[i]` for each item j of the history.

    Args:
        inputs: An items x rank array of what having an item says about the user.
        outputs: An items x rank array of what speaks for an item.
        biases: Each item's score for an empty history.

    Example:
        >>> import numpy as np
        >>> ranker = noisyrec.FactorRanker(np.eye(2), np.eye(2)[::-1], np.zeros(2))
        >>> ranker.scores(noisyrec.Histories.of_events([0], [0], (1, 2)))
        array([[0., 1.]])
    """

    inputs: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray

    def scores(self, histories: Histories) -> np.ndarray:
        return (histories.rows @ self.inputs) @ self.outputs.T + self.biases

    def similarities(self, item: int) -> np.ndarray:
        return vector_cosines(self.outputs, item)

    def with_items(self, n_items: int, features: csr_array) -> Self:
        return replace(
            self,
            inputs=padded(self.inputs, n_items),
            outputs=padded(self.outputs, n_items),
            biases=padded(self.biases, n_items, self.biases.min()),
        )


@dataclass(frozen=True)
class RankerScorer:
    """A ranker with its users' histories, so that a study can ask for scores by user number."""

    ranker: Any
    histories: Histories

    thread_safe = True

    @classmethod
    def of(cls, ranker: Ranker, profiles: csr_array | Histories) -> Self:
        return cls(ranker, profiles if isinstance(profiles, Histories) else Histories(profiles))

    def for_profiles(self, profiles: csr_array | Histories) -> Self:
        return self.of(self.ranker, profiles)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.ranker.scores(self.histories[users])


def padded(values: np.ndarray, n_items: int, value: float = 0) -> np.ndarray:
    """Return `values` with rows of `value` added, so that it has `n_items` rows."""
    new = np.full((n_items - len(values), *values.shape[1:]), value, values.dtype)
    return np.concatenate([values, new])


def vector_cosines(vectors: np.ndarray, item: int) -> np.ndarray:
    """Return the cosine between each row and that of `item`, or 0 where either row is 0."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors @ vectors[item] / np.maximum(norms * norms[item], 1e-30)
