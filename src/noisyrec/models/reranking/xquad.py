"""xQuAD for popularity bias, in its smooth form (Abdollahpouri et al. 2019)."""

import numpy as np

from noisyrec.data.items.item_classes import CLASSES, TAIL

_IS_TAIL = np.arange(len(CLASSES)) == TAIL
# Head and mid together are the short head.
_SAME_KIND = np.equal.outer(_IS_TAIL, _IS_TAIL)


def xquad(shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None) -> np.ndarray:
    """`P(kind | user) (1 - the kind's share of the list so far)`."""
    return (shares @ _SAME_KIND) * _uncovered(counts)


def xquad_product(
    shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None
) -> np.ndarray:
    """With the second factor once for each listed item, as in the paper's Equation 4."""
    return (shares @ _SAME_KIND) * _uncovered(counts) ** counts.sum(axis=1, keepdims=True)


def _uncovered(counts: np.ndarray) -> np.ndarray:
    return 1 - (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)) @ _SAME_KIND
