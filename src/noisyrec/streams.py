"""Random streams. Each depends on a seed, a purpose and plain numbers, never on a name."""

import math

import numpy as np


def stream(purpose: int, seed: int, epsilon: float = math.inf, *more: int) -> np.random.Generator:
    """Return the random generator of one purpose, seed and epsilon.

    `purpose` is a `*_STREAM` constant of the module that draws, and a test keeps those distinct.
    Epsilon is part of the seed, so a DP run shares no training noise with its baseline.
    """
    epsilon_bits = int(np.float64(epsilon).view(np.uint64))
    key = (purpose, epsilon_bits, *more)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
