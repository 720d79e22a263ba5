"""The contract of an attack, ours or a user's: `f(seen, truth, random)`.

The name of its first parameter says what it sees: `rows`, `lists` or `model`. It returns one
result, or yields several. docs/attacks.md has an example.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.errors import UserError

if TYPE_CHECKING:
    import pandas as pd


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
    attributes: "pd.DataFrame"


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


def checked_results(returned: Any, n_users: int) -> list[Guesses | Successes]:
    """Return an attack's results with NumPy arrays in them, or say what is wrong with them."""
    results = list(returned) if isinstance(returned, Iterable) else [returned]
    if not all(isinstance(one, Guesses | Successes) for one in results):
        raise UserError(
            f"it should return `Guesses` or `Successes`, not {type(returned).__name__}. "
            "See docs/attacks.md."
        )
    names = [
        (one.attribute, one.attribute and one.value) if isinstance(one, Guesses) else one.name
        for one in results
    ]
    if max(Counter(names).values(), default=0) > 1:
        raise UserError(
            "two of its results would have the same name. Join them, or give each its own "
            "`attribute` and `value`, or `name`."
        )
    return [_checked(one, n_users) for one in results]


def _checked(result: Guesses | Successes, n_users: int) -> Guesses | Successes:
    users = np.asarray(result.users)
    if users.ndim != 1 or not np.isin(users, np.arange(n_users)).all():
        raise UserError(f"`users` should be a flat array of user numbers below {n_users}.")

    def numbers(name: str) -> np.ndarray:
        values = np.asarray(getattr(result, name))
        if values.shape != users.shape or values.dtype.kind not in "biuf":
            raise UserError(f"`{name}` should hold a number for each of the {len(users)} `users`.")
        if not np.isfinite(values).all():
            raise UserError(f"`{name}` holds NaN or infinity. Return finite numbers.")
        return values

    if isinstance(result, Successes):
        chances = numbers("chances").astype(float)
        if ((chances < 0) | (chances > 1)).any():
            raise UserError("`chances` should lie between 0 and 1.")
        return replace(result, users=users.astype(int), chances=chances)
    answers = numbers("right_answers")
    if not np.isin(answers, (0, 1)).all():
        raise UserError("`right_answers` should hold only True and False.")
    return replace(
        result, users=users.astype(int), right_answers=answers > 0, scores=numbers("scores")
    )
