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
    """Holds the true data, with which an attack sets its questions and marks its answers.

    Args:
        train: The training rows before any mechanism, as a users x items matrix of 0 and 1.
        test: The test rows, in the same form.
        profiles: All of each user's rows, whatever their part.
        attributes: A categorical column for each attribute, by user number. "NA" is unknown.
    """

    train: csr_array
    test: csr_array
    profiles: csr_array
    attributes: pd.DataFrame


@dataclass(frozen=True)
class Guesses:
    """Holds an attack's answers to yes-or-no questions. They give an `auc`, `tpr` and `fpr`.

    Args:
        users: The number of the user whom each question is about.
        right_answers: The true answer to each question.
        scores: The attack's answers, as True and False or as numbers that are higher for yes.
        attribute: Set for the question "is the user's attribute this value?", which gives an
            `auc` for each attribute.
        value: The value that the question asks about.
        cross_validated: Whether the users took turns at teaching the attack and being guessed.

    Example:
        >>> Guesses(users=[0, 0, 1], right_answers=[True, False, True], scores=[3, 1, 2]).scores
        [3, 1, 2]
    """

    users: np.ndarray
    right_answers: np.ndarray
    scores: np.ndarray
    attribute: str | None = None
    value: str | None = None
    cross_validated: bool = False


@dataclass(frozen=True)
class Successes:
    """Holds the chance that each attempt on a user succeeds. They give the metric `<name>_pct`.

    Args:
        name: What a success is called, such as `linked`.
        users: The number of the user whom each attempt is aimed at.
        chances: The chance of each attempt, from 0 to 1.

    Example:
        >>> Successes("linked", users=[0, 1], chances=[1, 0.5]).name
        'linked'
    """

    name: str
    users: np.ndarray
    chances: np.ndarray
