"""The protocols of Ekstrand and Pera 2017. Each call gives one fold of the same partition."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, shuffled_positions
from noisyrec.data.splits.holdout import with_validation
from noisyrec.data.splits.split import TEST, TRAIN
from noisyrec.errors import UserError


def user_folds(
    rows: csr_array,
    random: np.random.Generator,
    *,
    fold: int,
    folds: int,
    test_rows: int,
    valid: float,
    min_rows: int,
    test_users: int | None,
) -> np.ndarray:
    """Each user of the fold has `test_rows` random rows held out, and everything else trains.

    A user with fewer than `min_rows`, or with none to spare, is in no fold and only trains.
    `test_users` samples the users of all folds together.
    """
    needed = max(min_rows, test_rows + 1)
    tested = random.permutation(np.flatnonzero(lengths(rows) >= needed))[:test_users]
    if len(tested) < folds:
        raise UserError(
            f"{len(tested)} test users with {needed} rows or more cannot fill {folds} folds. "
            "Lower `folds` or `test_rows` under `user_folds`."
        )
    users, _ = pairs(rows)
    return with_validation(
        users, _parts(users, tested[fold::folds], test_rows, random), random, valid
    )


def item_folds(
    rows: csr_array,
    random: np.random.Generator,
    *,
    fold: int,
    folds: int,
    test_rows: int,
    valid: float,
) -> np.ndarray:
    """Bellogín's UAR: each item of the fold has `test_rows` rows held out, or all that it has."""
    if rows.shape[1] < max(folds, 2):
        raise UserError(f"there are too few items for {folds} folds. Lower `item_folds.folds`.")
    users, items = pairs(rows)
    tested = random.permutation(rows.shape[1])
    return with_validation(
        users, _parts(items, tested[fold::folds], test_rows, random), random, valid
    )


def _parts(
    owners: np.ndarray, tested: np.ndarray, test_rows: int, random: np.random.Generator
) -> np.ndarray:
    in_fold = np.flatnonzero(np.isin(owners, tested))
    parts = np.full(len(owners), TRAIN, np.int8)
    parts[in_fold[shuffled_positions(owners[in_fold], random) < test_rows]] = TEST
    if (parts == TEST).all():
        raise UserError("every row would be held out. Lower `test_rows`, or raise `folds`.")
    return parts
