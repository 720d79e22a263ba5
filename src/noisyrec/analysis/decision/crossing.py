"""Where a loss that falls with less noise crosses a tolerance."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression


def falling(losses: Sequence[float]) -> np.ndarray:
    """The nearest curve that never rises. Each point has noise of its own, so theirs is jagged."""
    return isotonic_regression(losses, increasing=False).x


def crossing(strengths: Sequence[float], losses: Sequence[float], tolerated: float) -> float:
    """Return where the `falling` curve reaches `tolerated`, on a log scale. `strengths` ascend.

    It is 0 if all points lose less, and inf if all lose more.
    """
    fitted = falling(losses)
    if not (within := fitted <= tolerated).any():
        return math.inf
    if not (first := int(within.argmax())):
        return 0.0
    part = (fitted[first - 1] - tolerated) / (fitted[first - 1] - fitted[first])
    return float(strengths[first - 1] ** (1 - part) * strengths[first] ** part)
