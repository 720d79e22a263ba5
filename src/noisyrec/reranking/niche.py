"""Calibrated popularity for the users whom popularity bias serves worst."""

import numpy as np

from noisyrec.reranking.calibrated import calibrated


def calibrated_niche(shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Only for the half of the users whose profiles lean most to the tail.

    Calibrating the others' lists costs recall too, and widens the gap between the two.
    """
    leaning = shares @ np.arange(shares.shape[1])
    return calibrated(shares, counts) * (leaning > np.median(leaning))[:, None]
