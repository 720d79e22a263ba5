"""What each re-ranker gives an item of each popularity class for joining a user's list.

They are calibrated popularity (Abdollahpouri et al. 2021), and the smooth form of xQuAD for
popularity bias (Abdollahpouri et al. 2019).
"""

import numpy as np
from scipy.special import rel_entr

from noisyrec.data.items.item_classes import CLASSES, TAIL


def calibrated(
    shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None
) -> np.ndarray:
    """Return minus the Jensen-Shannon divergence, in bits, of the profile from the longer list."""
    lists = counts[:, None, :] + np.eye(counts.shape[1])
    lists /= lists.sum(axis=2, keepdims=True)
    profiles = shares[:, None, :]
    middle = (lists + profiles) / 2
    return -(rel_entr(lists, middle) + rel_entr(profiles, middle)).sum(axis=2) / (2 * np.log(2))


def calibrated_niche(
    shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None
) -> np.ndarray:
    """Calibrate only the lists of the half of the users whose profiles lean most to the tail.

    Calibrating the others' lists costs recall too, and widens the gap between the two. Under
    central DP their median may not be read, and the cut is the leaning of the `typical` shares.
    """
    places = np.arange(shares.shape[1])
    leaning = shares @ places
    # A user without rows has the typical shares, and rounding must not decide their side.
    cut = np.median(leaning) if typical is None else typical @ places + 1e-12
    return calibrated(shares, counts) * (leaning > cut)[:, None]


_IS_TAIL = np.arange(len(CLASSES)) == TAIL
# Head and mid together are the short head.
_SAME_KIND = np.equal.outer(_IS_TAIL, _IS_TAIL)


def xquad(shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None) -> np.ndarray:
    """Return `P(kind | user) (1 - the kind's share of the list so far)` for each kind of item."""
    return (shares @ _SAME_KIND) * _uncovered(counts)


def xquad_product(
    shares: np.ndarray, counts: np.ndarray, typical: np.ndarray | None = None
) -> np.ndarray:
    """Apply `xquad`'s second factor once for each listed item, as in the paper's Equation 4."""
    return (shares @ _SAME_KIND) * _uncovered(counts) ** counts.sum(axis=1, keepdims=True)


def _uncovered(counts: np.ndarray) -> np.ndarray:
    return 1 - (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)) @ _SAME_KIND
