"""Random streams. Each depends on a seed, a purpose and plain numbers, never on a name."""

import math
from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    SPLIT = 1
    PERTURB = 2
    TRAIN = 3
    DECOYS = 4
    AUDIT = 5


def stream(
    purpose: Purpose, seed: int, epsilon: float = math.inf, *more: int
) -> np.random.Generator:
    """Epsilon is part of the seed, so a DP run shares no training noise with its baseline."""
    epsilon_bits = int(np.float64(epsilon).view(np.uint64))
    key = (purpose, epsilon_bits, *more)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
