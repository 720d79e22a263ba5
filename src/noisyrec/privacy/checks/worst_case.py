"""Searching for the user and item that a mechanism protects least.

The search only picks three attacks. Each is then counted on fresh trials, so its bound holds
however many candidates were looked at.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from noisyrec.data.matrix import from_pairs, lengths, pairs, union
from noisyrec.parallel import spans
from noisyrec.privacy.checks.audit import (
    BATCH_ROWS,
    ERROR,
    WRONG,
    Audited,
    Canaries,
    Perturb,
    affordable,
    background,
    epsilon_shown,
    trial_rows,
    user_at,
)

N_ATTACKS = 3
# Runs over the real rows, and copies of a profile.
MAX_RUNS, MIN_COPIES = 32, 50
# Of each kind: users, sizes of profile, items and real rows.
SUSPECTS = 8
ITEMS_IN_PLACE = 512
# The search's own bounds only rank its candidates.
SEARCH_ERROR = 0.05
# More trials than give this many wrong guesses would raise a bound by less than 0.1.
ENOUGH_WRONG = 1_000
# The search ends when it is this close to the most that it can show.
NEAR_LIMIT = 0.2
# Every second run of the survey gives each item to this many more users, so that rare ones show.
PLANTED_PER_ITEM = 8


@dataclass(frozen=True)
class WorstCase:
    """The largest privacy loss that any of the attacks on a mechanism has shown."""

    # A lower bound, at 95% for all attacks together.
    epsilon: float
    # The most that the trials can show.
    limit: float
    # The best attack never guessed wrong, so only the number of trials held its bound down.
    unbounded: bool


def worst_case(
    perturb: Perturb,
    rows: csr_array,
    profiles: Sequence[Audited],
    trials: int,
    random: np.random.Generator,
) -> WorstCase:
    """Return the best bound of the attacks on `profiles` and of those that the search finds."""
    error = ERROR / (len(profiles) + N_ATTACKS)
    search = _Search(perturb, rows, trials, random)
    most_trials = max([search.trials, *(one.trials for one in profiles)])
    limit = float(epsilon_shown(np.array([most_trials, 0]), error))
    found = [(one.lower_bound(error), 0 in one.errors) for one in profiles]
    attacks: tuple[Callable[[], np.ndarray], ...] = (
        search.smallest_profile,
        search.best_candidate,
        lambda: search.in_place(max(found)[0]),
    )
    for attack in attacks:
        if any(unbounded and shown > limit - NEAR_LIMIT for shown, unbounded in found):
            break
        guesses = attack()
        found.append((float(epsilon_shown(guesses, error)), guesses[WRONG] == 0))
    best, unbounded = max(found)
    return WorstCase(min(best, limit), limit, bool(unbounded and best > 0))


class _Search:
    """Finds promising attacks. Each of them returns its right and wrong guesses on fresh trials."""

    def __init__(
        self, perturb: Perturb, rows: csr_array, trials: int, random: np.random.Generator
    ) -> None:
        self.perturb, self.rows, self.random = perturb, rows, random
        # A few huge profiles raise the mean, and a huge catalogue raises everyone's output.
        size = max(trial_rows(perturb, rows, user_at(rows, 0.5)), 2 * lengths(rows).mean())
        self.trials = affordable(trials, size)
        self.runs = min(max(self.trials // 2 // rows.shape[0], 2), MAX_RUNS)
        self.suspects = survey(perturb, rows, self.runs, random)
        self.others, self.other_users = background(rows, size)

    def smallest_profile(self) -> np.ndarray:
        """Attack the smallest profile, which hides a row among the fewest others.

        It has an attack of its own, because a race cannot tell rare errors from none.
        """
        return self._confirm(np.array(self._own_row(user_at(self.rows, 0))))

    def _own_row(self, user: int) -> tuple[int, int]:
        return user, self.random.choice(self.rows[[user]].indices)

    def _candidates(self) -> np.ndarray:
        """Return the pairs of a user and an item that are worth attacking."""
        sized = [user_at(self.rows, quantile) for quantile in np.linspace(0, 1, SUSPECTS)]
        users, items = self.suspects.users, self.suspects.items[:SUSPECTS]
        worst = users[lengths(self.rows)[users] > 0][:SUSPECTS]
        return np.array(
            [
                *map(self._own_row, (*sized, *worst)),
                *((user, items[0]) for user in (*sized, *worst)),
                *zip(np.resize(worst, len(items)), items, strict=True),
                *self.suspects.rows[: 2 * SUSPECTS],
            ]
        )

    def best_candidate(self) -> np.ndarray:
        """Race the candidates. Each round keeps the best quarter, with four times the trials."""
        candidates = self._candidates()
        guesses = np.zeros((len(candidates), 2, 2))
        while len(candidates) > 1:
            copies = max(MIN_COPIES, self.trials // 10 // len(candidates))
            guesses += self._on_copies(candidates, copies)
            shown = epsilon_shown(guesses, SEARCH_ERROR).max(axis=1)
            best = np.argsort(-shown, kind="stable")[: math.ceil(len(candidates) / 4)]
            candidates, guesses = candidates[best], guesses[best]
        return self._confirm(candidates[0])

    def _confirm(self, pair: np.ndarray) -> np.ndarray:
        """Attack one pair, after a pilot has fixed the way to guess and the number of trials."""
        copies = max(MIN_COPIES, self.trials // 50)
        [pilot] = self._on_copies(pair[None], copies)
        way = epsilon_shown(pilot, SEARCH_ERROR).argmax()
        copies = min(2 * self.trials, int(copies * ENOUGH_WRONG / max(pilot[way, WRONG], 1)))
        return self._on_copies(pair[None], copies)[0, way]

    def _on_copies(self, candidates: np.ndarray, copies: int) -> np.ndarray:
        """Count each candidate's guesses, over copies of its user with its item as a canary."""
        sizes = lengths(self.rows)[candidates[:, 0]]
        # A large profile gets fewer, so that time and memory follow the mean size.
        fewer = np.minimum(1, 2 * lengths(self.rows).mean() / sizes)
        owners = np.repeat(np.arange(len(candidates)), np.ceil(copies * fewer).astype(int))
        at_once = int(BATCH_ROWS / (sizes[owners].mean() + self.suspects.output_size))
        guesses = np.zeros((len(candidates), 2, 2))
        for batch in spans(len(owners), max(1, at_once)):
            which = owners[batch]
            users, items = candidates[which].T
            canaries = Canaries(
                vstack([self.rows[users], self.others], format="csr"),
                np.concatenate([users, self.other_users]),
                (np.arange(len(users)), items),
            )
            np.add.at(guesses, which, canaries.play(self.perturb, self.random))
        return guesses

    def in_place(self, to_beat: float) -> np.ndarray:
        """Plant canaries in the real matrix, for a mechanism that tells users by their place.

        The pilot picks how many of the most suspect users and items to guess about.
        """
        users, items = self.suspects.users[:SUSPECTS], self.suspects.items[:ITEMS_IN_PLACE]
        cells = np.repeat(users, len(items)), np.tile(items, len(users))
        canaries = Canaries(self.rows, np.arange(self.rows.shape[0]), cells)

        def guesses(runs: int) -> np.ndarray:
            total = np.sum([canaries.play(self.perturb, self.random) for _ in range(runs)], axis=0)
            return total.reshape(len(users), len(items), 2, 2).cumsum(axis=0).cumsum(axis=1)

        pilot_runs = max(1, self.runs // 4)
        pilot = guesses(pilot_runs)
        best = np.unravel_index(epsilon_shown(pilot, SEARCH_ERROR).argmax(), pilot.shape[:-1])
        if epsilon_shown(pilot[best] * self.runs / pilot_runs, SEARCH_ERROR) <= to_beat:
            return np.zeros(2)
        return guesses(self.runs)[best]


@dataclass(frozen=True)
class Suspects:
    """Lists the users, items and rows that a mechanism seems to protect least, the worst first."""

    users: np.ndarray
    items: np.ndarray
    # Real rows, as (user, item): those that were kept most often.
    rows: np.ndarray
    # The mean size of a perturbed profile.
    output_size: float


def survey(perturb: Perturb, rows: csr_array, runs: int, random: np.random.Generator) -> Suspects:
    """Run a mechanism on the real rows, to see where it looks weakest. This proves nothing."""
    n_users, n_items = rows.shape
    by_user, by_item = np.zeros((3, n_users)), np.zeros((3, n_items))
    times_kept = np.zeros(rows.nnz)
    for run in range(runs):
        planted = np.repeat(np.arange(n_items), PLANTED_PER_ITEM * (run % 2))
        owners = random.integers(n_users, size=len(planted))
        given = union(rows, from_pairs(owners, planted, rows.shape))
        output = perturb(given, np.arange(n_users), random)
        kept = given.multiply(output)
        for at, matrix in enumerate((given, output, kept)):
            by_user[at] += lengths(matrix)
            by_item[at] += np.bincount(matrix.indices, minlength=n_items)
        times_kept += kept[pairs(rows)]
    return Suspects(
        _descending(_leak(by_user, runs * n_items), random),
        _descending(_leak(by_item, runs * n_users), random),
        np.column_stack(pairs(rows))[_descending(times_kept, random)],
        by_user[1].mean() / runs,
    )


def _leak(counts: np.ndarray, cells: int) -> np.ndarray:
    """Return the larger ratio of a right rate to a wrong one, less a standard error of each."""
    present, output, kept = counts
    added, absent = output - kept, cells - present

    def rate(events: np.ndarray, trials: np.ndarray, side: int) -> np.ndarray:
        return (np.sqrt(events + 0.25) + side / 2) ** 2 / (trials + 1)

    return np.maximum(
        rate(kept, present, -1) / rate(added, absent, +1),
        rate(absent - added, absent, -1) / rate(present - kept, present, +1),
    )


def _descending(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the order from the largest value down, with ties broken at random."""
    order = random.permutation(len(values))
    return order[np.argsort(-values[order], kind="stable")]
