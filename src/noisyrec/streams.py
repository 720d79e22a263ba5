"""Random streams. Each depends on a seed, a purpose and an epsilon, and on nothing else."""

import math
from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    SPLIT = 1
    PERTURB = 2
    TRAIN = 3


def stream(purpose: Purpose, seed: int, epsilon: float = math.inf) -> np.random.Generator:
    """Epsilon is part of the seed, so a DP run shares no training noise with its baseline."""
    epsilon_bits = int(np.float64(epsilon).view(np.uint64))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, epsilon_bits)))
