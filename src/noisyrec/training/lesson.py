"""What a training is given, and what it hands back, whichever way it trains."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Validation is by Recall at this. Fixed, so that a study's `k` has no say in training.
CUTOFF = 10


@dataclass(frozen=True)
class Lesson:
    learner: Any
    hyperparameters: dict[str, Any]
    rows: csr_array
    valid: csr_array
    random: np.random.Generator
    # The true training rows, for validating a model that scores on the user's device.
    on_device: csr_array | None = None


class Epoch(NamedTuple):
    epoch: int
    loss: float
    valid_recall: float
    seconds: float


@dataclass(frozen=True)
class Trained:
    curve: list[Epoch]
    kept_epoch: int
    # The settings that the validation rows chose.
    chosen: dict[str, Any] = field(default_factory=dict)
