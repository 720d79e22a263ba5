"""The replay check: does a private model's code keep to what it tells its budget?

It trains once and records every release. Then it trains on other rows, handing back the recorded
releases. The model must come out the same, and on neighbouring rows each sum before noise must
move by no more than its stated sensitivity. It checks the code, and is not an attack's bound.
"""

import hashlib
import logging
import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import from_pairs, lengths, pairs, union, without
from noisyrec.privacy.budgets.budget import ROUNDING, USER, Budget
from noisyrec.streams import stream

log = logging.getLogger(__name__)

REPLAY_STREAM = 7
# The other rows are those of so few users that a replay costs little.
FEW_USERS = 50
# f(rows, validation rows, budget): the released model. Its own draws are the same at each call.
Train = Callable[[csr_array, csr_array, Budget], Any]
NewBudget = Callable[[float, float, str, np.random.Generator], Budget]
# A training on given rows, which only lacks its budget.
_Run = Callable[[Budget], Any]


def replay_check(
    train: Train,
    rows: csr_array,
    valid: csr_array,
    epsilon: float,
    delta: float,
    unit: str,
    seed: int,
    kind: NewBudget = Budget,
) -> float:
    """Return the epsilon that follows from the noise and from the largest distances seen.

    It is inf, with a warning, if something read the rows outside the budget. `kind` makes the
    budgets, as `Budget` does.
    """
    random = stream(REPLAY_STREAM, seed, epsilon)
    heaviest = int(lengths(rows).argmax())
    # Without validation rows, the best epoch is the first. With shuffled ones it is often the same.
    no_valid = csr_array(valid.shape, dtype=valid.dtype)
    real = partial(_trained, train, valid, watched=heaviest, seed=(seed, 0))
    made_up = partial(_trained, train, no_valid, watched=0, seed=(seed, 1))
    with TemporaryFile() as file:
        recording = _Recording(partial(kind, epsilon, delta, unit, random), _Tape(file))
        released = _digest(recording.record(partial(real, rows)))
        other, *neighbours = _hard_cases(rows, unit, random)
        try:
            if _digest(recording.replay(partial(made_up, other))) != released:
                raise _Leak("on other rows, the same releases give another model")
            recording.replay(partial(real, _less_one(rows, heaviest, unit)), "real")
            for neighbour in neighbours:
                recording.replay(partial(made_up, neighbour), "other")
        except _Leak as leak:
            log.warning(f"reads rows outside its privacy budget: {leak}.")
            return math.inf
    return recording.audited_epsilon()


def _trained(
    train: Train, valid: csr_array, rows: csr_array, budget: Budget, watched: int, seed: Any
) -> Any:
    """Train with samples that repeat, and always hold the `watched` user, whose rows differ."""
    draw = np.random.default_rng(seed).random
    budget.sample = lambda users, rate: np.union1d(np.flatnonzero(draw(users) < rate), [watched])
    return train(rows.copy(), valid.copy(), budget)


class _Leak(Exception):
    """Rows were read outside the budget. The message says what showed it."""


class _Finished(BaseException):
    """All sums have been seen. A model's own `except Exception` must not catch it."""


class _Tape:
    """Arrays by a name and a number, on disk: DP-SGD's would not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, dict[tuple[str, int], int]()

    def __setitem__(self, key: tuple[str, int], array: np.ndarray) -> None:
        self._starts[key] = self._file.seek(0, 2)
        pickle.dump(array, self._file, protocol=5)

    def __getitem__(self, key: tuple[str, int]) -> np.ndarray:
        self._file.seek(self._starts[key])
        return pickle.load(self._file)


class _Recording:
    """The releases of one training, which are handed back to trainings on other rows.

    Its tape has each release's "output", and its sum on the "real" and on the "other" rows.
    """

    def __init__(self, new_budget: Callable[[], Budget], tape: _Tape) -> None:
        self._new_budget, self._tape, self._budget = new_budget, tape, new_budget()
        # Of each: its shape, sensitivity and noise, and whether it is a sampled step.
        self._releases: list[tuple[Any, ...]] = []
        # Of each: the most that its sum has differed between neighbouring rows.
        self._distances: list[float] = []

    def record(self, run: _Run) -> Any:
        add_noise = self._budget.add_noise

        def recorded(total: np.ndarray, *settings: Any) -> np.ndarray:
            output, at = add_noise(total, *settings), len(self._releases)
            self._tape["real", at], self._tape["output", at] = total, output
            self._releases.append((total.shape, *settings))
            self._distances.append(0.0)
            return output

        self._budget.add_noise = recorded
        return run(self._budget)

    def replay(self, run: _Run, neighbour_of: str | None = None) -> Any:
        """Train with the recorded outputs, and keep the sums as those of the other rows.

        For a neighbour of the "real" or the "other" rows, measure how far its sums lie from
        theirs instead, and stop at the last sum.
        """
        budget, made, expected = self._new_budget(), 0, len(self._releases)

        def replayed(total: np.ndarray, *settings: Any) -> np.ndarray:
            nonlocal made
            at, made, is_step = made, made + 1, settings[-1]
            same = self._releases[at:made] == [(total.shape, *settings)]
            if not same or (is_step and budget.steps != self._budget.steps):
                raise _Leak(f"on other rows, release {made} is new, or has another shape or noise")
            if neighbour_of:
                moved = np.subtract(total, self._tape[neighbour_of, at], dtype=np.float64)
                self._distances[at] = max(self._distances[at], float(np.linalg.norm(moved)))
                if made == expected:
                    raise _Finished
            else:
                self._tape["other", at] = total
            return self._tape["output", at]

        budget.add_noise = replayed
        try:
            model = run(budget)
        except _Finished:
            return None
        except (_Leak, MemoryError, OSError):
            raise
        except Exception as error:
            raise _Leak(f"on other rows it fails with {error!r}") from error
        if made < expected:
            raise _Leak(f"on other rows it makes {made} releases, not {expected}")
        return model

    def audited_epsilon(self) -> float:
        """Return the epsilon of the recorded noise, at the largest distances that were seen."""
        if not self._releases:
            return 0.0
        budget, distances = self._budget, np.array(self._distances)
        stated, noise, sampled = map(np.array, list(zip(*self._releases, strict=True))[1:])
        moved = distances / stated
        if moved[at := moved.argmax()] > ROUNDING:
            log.warning(
                f"release {at + 1} states a sensitivity of {stated[at]:.4g}, and one "
                f"{budget.unit} moves it by {distances[at]:.4g}."
            )
            # Slack in the other releases must not hide it.
            moved = np.maximum(moved, ROUNDING)
        ratios, steps = moved / noise, None
        if budget.steps and (worst := float(ratios[sampled].max(initial=0))):
            steps = replace(budget.steps, count=int(sampled.sum()), multiplier=1 / worst)
        return budget.epsilon_at(math.hypot(*ratios[~sampled]), steps)


def _hard_cases(rows: csr_array, unit: str, random: np.random.Generator) -> Iterator[csr_array]:
    """Yield other rows of the same shape, and then their neighbours.

    The other rows are a few real profiles under other user numbers, without the top item. So
    whoever gets that item is its only user, and a model that keeps any item keeps that one.
    """
    n_users, n_items = rows.shape
    ranked = np.argsort(-np.bincount(rows.indices, minlength=n_items), kind="stable")
    top, second = ranked[:1], ranked[1:2]

    def profile(user: int, items: np.ndarray) -> csr_array:
        return from_pairs(np.full(len(items), user % n_users), items, rows.shape)

    few = rows[random.permutation(n_users)[: min(FEW_USERS, n_users // 2)]]
    users, items = pairs(few)
    # User 0 has no rows.
    other = from_pairs(n_users - 1 - users[items != top], items[items != top], rows.shape)
    if unit == USER:
        yield other
        for items in (second, ranked, np.union1d(few[:1].indices, top)):
            yield union(other, profile(0, items))
    else:
        other = union(other, union(profile(1, second), profile(2, ranked[1:])))
        yield other
        for user in (0, 1, 2, -1):
            yield union(other, profile(user, top))


def _less_one(rows: csr_array, user: int, unit: str) -> csr_array:
    """Remove one unit. A user stays as an empty row, so that others keep their draws."""
    items = rows[[user]].indices
    if unit != USER and len(items):
        items = items[[np.bincount(rows.indices)[items].argmax()]]
    return without(rows, from_pairs(np.full(len(items), user), items, rows.shape))


class _ByValue(pickle.Pickler):
    """A pickler of arrays and tensors by value, without their addresses or shared dtypes."""

    def persistent_id(self, value: Any) -> str | None:
        if hasattr(type(value), "detach") and hasattr(type(value), "numpy"):
            value = value.detach().cpu().numpy()
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        return str(value) if isinstance(value, np.dtype) else None


def _digest(model: Any) -> bytes:
    """Hash all that would be stored of a model, so that kept rows or user vectors show too."""
    digest = hashlib.sha256()
    _ByValue(SimpleNamespace(write=digest.update), protocol=4).dump(model)
    return digest.digest()
