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
from contextlib import ExitStack, suppress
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
# f(the release's number, its sum before noise)
Watch = Callable[[int, np.ndarray], None]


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
    with ExitStack() as files:
        outputs, real_sums, other_sums = (
            _Tape(files.enter_context(TemporaryFile())) for _ in range(3)
        )
        heaviest = int(lengths(rows).argmax())
        real_samples, other_samples = (heaviest, (seed, 0)), (0, (seed, 1))
        new_budget = partial(kind, epsilon, delta, unit, random)
        recorded = _Recorder(new_budget(), real_samples, real_sums, outputs)
        released = _digest(train(rows.copy(), valid.copy(), recorded.budget))
        distances = np.zeros(len(recorded.releases))

        def replay(rows: csr_array, valid: csr_array, samples: _Samples, watch: Watch) -> Any:
            replayer = _Replayer(new_budget(), recorded, samples, watch)
            try:
                model = train(rows.copy(), valid.copy(), replayer.budget)
            except (_Leak, MemoryError, OSError):
                raise
            except Exception as error:
                raise _Leak(f"on other rows it fails with {error!r}") from error
            if (made := replayer.made) < len(distances):
                raise _Leak(f"on other rows it makes {made} releases, not {len(distances)}")
            return model

        def measure(rows: csr_array, valid: csr_array, samples: _Samples, sums: _Tape) -> None:
            def watch(at: int, total: np.ndarray) -> None:
                moved = np.linalg.norm(np.subtract(total, sums[at], dtype=np.float64))
                distances[at] = max(distances[at], moved)
                if at == len(distances) - 1:
                    raise _Finished

            with suppress(_Finished):
                replay(rows, valid, samples, watch)

        other, *neighbours = _hard_cases(rows, unit, random)
        # Without any, the best epoch is the first. With shuffled ones it is often the same.
        other_valid = csr_array(valid.shape, dtype=valid.dtype)
        try:
            model = replay(other, other_valid, other_samples, other_sums.write)
            if _digest(model) != released:
                raise _Leak("on other rows, the same releases give another model")
            measure(_less_one(rows, heaviest, unit), valid, real_samples, real_sums)
            for neighbour in neighbours:
                measure(neighbour, other_valid, other_samples, other_sums)
        except _Leak as leak:
            log.warning(f"reads rows outside its privacy budget: {leak}.")
            return math.inf
    return recorded.audited(distances)


class _Leak(Exception):
    """Rows were read outside the budget. The message says what showed it."""


class _Finished(BaseException):
    """All sums have been seen. A model's own `except Exception` must not catch it."""


class _Tape:
    """Numbered arrays, on disk: DP-SGD's would not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, dict[int, int]()

    def write(self, at: int, array: np.ndarray) -> None:
        self._starts[at] = self._file.seek(0, 2)
        pickle.dump(array, self._file, protocol=5)

    def __getitem__(self, at: int) -> np.ndarray:
        self._file.seek(self._starts[at])
        return pickle.load(self._file)


# The user whose rows differ between neighbours, and a seed.
_Samples = tuple[int, tuple[int, int]]


def _sampler(samples: _Samples) -> Callable[[int, float], np.ndarray]:
    """Make a sampler whose samples repeat, and always hold the user whose rows differ."""
    watched, random = samples[0], np.random.default_rng(samples[1])
    return lambda users, rate: np.union1d(np.flatnonzero(random.random(users) < rate), [watched])


class _Recorder:
    def __init__(self, budget: Budget, samples: _Samples, sums: _Tape, outputs: _Tape) -> None:
        self.budget, self._add_noise = budget, budget.add_noise
        budget.add_noise, budget.sample = self._noised, _sampler(samples)
        self.sums, self.outputs = sums, outputs
        # Of each: its shape, sensitivity and noise, and whether it is a sampled step.
        self.releases: list[tuple[tuple[int, ...], float, float, bool]] = []

    def _noised(
        self, total: np.ndarray, sensitivity: float, noise: float, sampled: bool
    ) -> np.ndarray:
        output = self._add_noise(total, sensitivity, noise, sampled)
        self.sums.write(len(self.releases), total)
        self.outputs.write(len(self.releases), output)
        self.releases.append((total.shape, sensitivity, noise, sampled))
        return output

    def audited(self, distances: np.ndarray) -> float:
        if not self.releases:
            return 0.0
        stated, noise, sampled = map(np.array, list(zip(*self.releases, strict=True))[1:])
        moved = distances / stated
        if moved[at := moved.argmax()] > ROUNDING:
            log.warning(
                f"release {at + 1} states a sensitivity of {stated[at]:.4g}, and one "
                f"{self.budget.unit} moves it by {distances[at]:.4g}."
            )
            # Slack in the other releases must not hide it.
            moved = np.maximum(moved, ROUNDING)
        ratios = moved / noise
        steps = None
        if self.budget.steps and (worst := float(ratios[sampled].max(initial=0))):
            steps = replace(self.budget.steps, count=int(sampled.sum()), multiplier=1 / worst)
        return self.budget.epsilon_at(math.hypot(*ratios[~sampled]), steps)


class _Replayer:
    def __init__(
        self, budget: Budget, recorded: _Recorder, samples: _Samples, watch: Watch
    ) -> None:
        self.budget = budget
        budget.add_noise, budget.sample = self._noised, _sampler(samples)
        self.recorded, self.watch, self.made = recorded, watch, 0

    def _noised(
        self, total: np.ndarray, sensitivity: float, noise: float, sampled: bool
    ) -> np.ndarray:
        at, self.made = self.made, self.made + 1
        same = self.recorded.releases[at : at + 1] == [(total.shape, sensitivity, noise, sampled)]
        if not same or (sampled and self.budget.steps != self.recorded.budget.steps):
            raise _Leak(f"on other rows, release {at + 1} is new, or has another shape or noise")
        self.watch(at, total)
        return self.recorded.outputs[at]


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
