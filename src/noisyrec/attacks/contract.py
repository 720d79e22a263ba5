"""The contract of an attack, ours or a user's: `f(seen, truth, random)`.

The name of its first parameter says what it sees: `rows`, `lists` or `model`. It returns one
result, or yields several. docs/attacks.md has an example.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Truth:
    """For setting questions and marking answers. The matrices are users x items, and 0/1."""

    # Before any mechanism.
    train: csr_array
    test: csr_array
    # All of each user's rows, whatever their part.
    profiles: csr_array
    # By user number, a categorical column for each attribute. An unknown value is "NA".
    attributes: pd.DataFrame


@dataclass(frozen=True)
class Guesses:
    """Answers to yes-or-no questions, one per element. They give an `auc`, `tpr` and `fpr`."""

    # Whom each question is about.
    users: np.ndarray
    right_answers: np.ndarray
    # True and False, or numbers that are higher for yes.
    scores: np.ndarray
    # For the question "is the user's attribute this value?". Those give an `auc` per attribute.
    attribute: str | None = None
    value: str | None = None
    # The users took turns at teaching the attack and at being guessed.
    cross_validated: bool = False


@dataclass(frozen=True)
class Successes:
    """For each attempt on a user, the chance that it succeeds. They give `<name>_pct`."""

    name: str
    users: np.ndarray
    chances: np.ndarray
