"""What a training is given, and what it hands back, whichever way it trains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from noisyrec.models.building import build, scorer_for
from noisyrec.models.contract import Model
from noisyrec.models.scores import Scorer
from noisyrec.models.training.schedule import Schedule
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.serving.histories import Histories

# Validation is by Recall at this. Fixed, so that a study's `k` has no say in training.
CUTOFF = 10


@dataclass(frozen=True)
class ValidationRows:
    """The rows that measure a model while it trains."""

    # It may have more users and items than the model knows. Such an item is a miss.
    targets: csr_array
    # Left out of the ranking. A target that is among them is a miss.
    masked: csr_array
    # What the users are scored from, if not from the rows that the model trained on.
    profiles: Histories | None = None

    def scorer(self, trained: Any, model: type[Model]) -> Scorer:
        return trained if self.profiles is None else scorer_for(trained, model, self.profiles)


@dataclass(frozen=True)
class Training:
    model: Any
    hyperparameters: Mapping[str, Any]
    rows: csr_array
    validation: ValidationRows
    random: np.random.Generator
    # What the constructor may ask for by name.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    threads: int = 1
    # For a model with epochs.
    schedule: Schedule | None = None
    checkpoint: Path | None = None
    privacy: Privacy = field(default_factory=Privacy)
    # An earlier training, whose choices on the validation rows this one repeats on more rows.
    settled: "Trained | None" = None

    def built(self, random: np.random.Generator, **more: Any) -> Any:
        """Construct the model, which may also ask for `more` by name."""
        return build(self.model, self.rows, random, self.hyperparameters, **{**more, **self.inputs})


class Epoch(NamedTuple):
    epoch: int
    loss: float
    valid_recall: float
    seconds: float


@dataclass(frozen=True)
class Trained:
    scorer: Scorer | None
    curve: list[Epoch]
    kept_epoch: int
    # The settings that the validation rows, or the model's own rule, chose.
    chosen: Mapping[str, Any] = field(default_factory=dict)
    # What the guarantee's `Evidence` needs to know of it.
    released: Mapping[str, Any] = field(default_factory=dict)
    chose_on_validation: bool = True
    # The place of the one that was kept among the model's `alternatives`.
    alternative: int = 0
