"""Checking what an attack, which may be a user's own, returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from noisyrec.attacks.contract import Guesses, Successes
from noisyrec.errors import UserError


def checked_results(returned: Any, n_users: int) -> list[Guesses | Successes]:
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
