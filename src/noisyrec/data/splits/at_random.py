"""The protocols that hold rows out at random. Each returns the part of each row."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, shuffled_positions
from noisyrec.data.splits.split import PROFILE, TEST, TRAIN, UNUSED, VALID
from noisyrec.errors import UserError


def holdout(
    rows: csr_array,
    random: np.random.Generator,
    valid: float,
    test: float,
    test_users: int | None = None,
) -> np.ndarray:
    """Hold out `ceil(valid n)` and `ceil(test n)` of each user's n rows (Müllner et al. 2024).

    A user who would be left with nothing to train on is unused: at 0.2 and 0.2, one with fewer
    than 3 rows. `test_users` samples the users who have rows held out; the others only train.
    """
    users, _ = pairs(rows)
    sizes = lengths(rows)[users]
    n_valid, n_test = share_of(sizes, valid), share_of(sizes, test)
    place = shuffled_positions(users, random)
    held_out = n_valid + n_test
    parts = np.select(
        [held_out >= sizes, place < n_valid, place < held_out], [UNUSED, VALID, TEST], TRAIN
    )
    if test_users:
        untested = random.permutation(np.unique(users[parts == TEST]))[test_users:]
        parts[np.isin(users, untested, kind="table")] = TRAIN
    if not (parts == TRAIN).any():
        raise UserError("no user has enough positives to split (3 by default). Lower `threshold`.")
    return parts


def with_validation(
    users: np.ndarray, parts: np.ndarray, random: np.random.Generator, valid: float
) -> np.ndarray:
    """Move `ceil(valid n)` of each user's n training rows, but never all, to validation."""
    if not valid:
        return parts
    training = np.flatnonzero(parts == TRAIN)
    drawn = _drawn_share(users[training], valid, random)
    if not drawn.any():
        raise UserError("no user has two training rows, so there is nothing to validate on.")
    parts = parts.copy()
    parts[training[drawn]] = VALID
    return parts


def _drawn_share(users: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Mark `ceil(share n)` of each user's n rows at random, but never all."""
    sizes = np.bincount(users)
    return shuffled_positions(users, random) < np.minimum(share_of(sizes, share), sizes - 1)[users]


def share_of(sizes: np.ndarray | int, share: np.ndarray | float) -> np.ndarray:
    # Rounded first: in floating point, 0.28 x 25 is a little above 7.
    return np.ceil(np.round(share * sizes, 9))


def new_users(
    rows: csr_array, random: np.random.Generator, *, valid: float, test: float, held_out: float
) -> np.ndarray:
    """Hold users out whole (Liang et al. 2018): shares of those who have two rows or more.

    Of such a user's n rows, `ceil(held_out n)` are to be found, and the rest is their profile.
    """
    sizes = lengths(rows)
    drawn = random.permutation(np.flatnonzero(sizes > 1))
    n_test, n_valid = share_of(len(drawn), np.array([test, valid])).astype(int)
    if not 0 < n_test + n_valid < len(drawn):
        raise UserError(
            f"{len(drawn)} users with two rows or more are too few to hold some out. "
            "Lower `valid` and `test` under `new_users`, or `threshold`."
        )
    roles = np.full(len(sizes), TRAIN, np.int8)
    roles[drawn[:n_test]], roles[drawn[n_test : n_test + n_valid]] = TEST, VALID
    users, _ = pairs(rows)
    hidden = _drawn_share(users, held_out, random)
    return np.where(hidden | (roles[users] == TRAIN), roles[users], PROFILE)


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
    """Hold out `test_rows` random rows of each user in one fold (Ekstrand and Pera 2017).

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
    parts = _fold(users, tested[fold::folds], test_rows, random)
    return with_validation(users, parts, random, valid)


def item_folds(
    rows: csr_array,
    random: np.random.Generator,
    fold: int,
    folds: int,
    test_rows: int,
    valid: float,
) -> np.ndarray:
    """Hold out `test_rows` rows of each item in one fold, or all that it has (Bellogín's UAR)."""
    if rows.shape[1] < max(folds, 2):
        raise UserError(f"there are too few items for {folds} folds. Lower `item_folds.folds`.")
    users, items = pairs(rows)
    parts = _fold(items, random.permutation(rows.shape[1])[fold::folds], test_rows, random)
    return with_validation(users, parts, random, valid)


def _fold(
    owners: np.ndarray, tested: np.ndarray, test_rows: int, random: np.random.Generator
) -> np.ndarray:
    in_fold = np.flatnonzero(np.isin(owners, tested))
    parts = np.full(len(owners), TRAIN, np.int8)
    parts[in_fold[shuffled_positions(owners[in_fold], random) < test_rows]] = TEST
    if (parts == TEST).all():
        raise UserError("every row would be held out. Lower `test_rows`, or raise `folds`.")
    return parts
