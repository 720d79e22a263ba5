"""The study that `init` writes: local, distributed and central DP, cut to the data's size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from noisyrec.cost import DataSize
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA, safe_delta
from noisyrec.privacy.mechanisms.mechanism import Traits
from noisyrec.privacy.mechanisms.randomized_response import randomized_response

# Ranking takes most of a large study's time, and more users narrow the intervals little.
TEST_USERS = 5_000
# EASE's time grows with the cube of its items.
EASE_ITEMS, EASE_BYTES_PER_PAIR = 4_000, 40
# Up to here, runs are cheap enough for five seeds.
CHEAP_ROWS = 1_000_000
# Local DP cannot be shipped at an epsilon that leaves any recall, so one is enough to compare.
LOCAL_EPSILON = 4
# Several jobs run at once. Every later step takes its time from the rows that a mechanism gives.
MEMORY_SHARE, MAX_PERTURB_SECONDS = 1 / 3, 10


@dataclass(frozen=True)
class StudyProposal:
    """`size` is that of the positives."""

    size: DataSize
    memory_gb: float
    has_attributes: bool
    timed: bool
    ready_made: bool
    has_features: bool = False

    @property
    def seeds(self) -> list[int]:
        return list(range(5 if self.size.rows <= CHEAP_ROWS else 3))

    @property
    def samples_users(self) -> bool:
        return self.size.users > 2 * TEST_USERS and not self.ready_made

    @property
    def ease_items(self) -> int | None:
        by_memory = math.isqrt(int(MEMORY_SHARE * self.memory_gb * 1e9 / EASE_BYTES_PER_PAIR))
        limit = min(EASE_ITEMS, by_memory)
        return limit if self.size.items > limit else None

    @property
    def local_epsilon(self) -> int:
        return next(epsilon for epsilon in count(LOCAL_EPSILON) if self._fits(epsilon))

    def _fits(self, epsilon: float) -> bool:
        # The true rows are there under any setting.
        cells = DataSize(self.size.users, self.size.items)
        cost = Traits.of(randomized_response).cost(cells, epsilon)
        room = MEMORY_SHARE * self.memory_gb * 1000
        return cost.megabytes <= room and cost.seconds <= MAX_PERTURB_SECONDS

    @property
    def cpu_seconds(self) -> float:
        """Fitted to three studies on an Ice Lake Xeon. Other CPUs take half or twice as long."""
        size, seeds = self.size, len(self.seeds)
        tested = TEST_USERS if self.samples_users else size.users
        run = 1.5 + 1.7e-7 * tested * size.items + 5e-6 * size.rows
        ease = 1.7e-10 * (self.ease_items or size.items) ** 3
        protocol = (10 * seeds + 4) * run + (seeds + 3) * ease
        return 50 + (2 if self.timed else 1) * protocol

    def config_lines(self) -> Iterator[str]:
        yield f"protocols: [holdout{', temporal' if self.timed else ''}]"
        if self.samples_users:
            yield f"holdout: {{test_users: {TEST_USERS}}}  # all other users only train"
        # Hybrid knows all items, so a capped EASE does not weaken the reference.
        yield f"models: [Hybrid, EASE, iALS, Pop-B{', Content' if self.has_features else ''}]"
        yield "mechanisms:"
        yield "  # Central DP: a trusted server adds the noise. The second line is a forecast."
        yield "  - central-user: {models: [Hybrid]}"
        yield "  - central-user: {models: [Hybrid], more_users: 10, epsilons: [10, 1]}"
        yield "  - central-interaction: {models: [Hybrid], epsilons: [1]}"
        yield "  # Distributed and local DP: the users' devices add it."
        yield "  - distributed-user: {models: [Hybrid], epsilons: [10, 1]}"
        local = f"models: [EASE-device], epsilons: [{self.local_epsilon}]"
        yield f"  - randomized-response: {{{local}}}"
        yield "epsilons: [10, 4, 1]  # smaller is more private; no DP is always added"
        yield f"seeds: {self.seeds}"
        yield f"attacks: [{'attribute, ' if self.has_attributes else ''}interaction, relink]"
        yield "report: {tolerated_loss_pct: 10, max_epsilon: 10, trust_server: true}"
        if (delta := safe_delta(self.size.users)) < MAX_DEFAULT_DELTA:
            yield f"release: {{delta: {delta:.0e}}}  # at most one over the users"
        if limit := self.ease_items:
            yield "hyperparameters:"
            yield from (f"  {name}: {{max_items: {limit}}}" for name in ("EASE", "EASE-device"))

    def notes(self) -> Iterator[str]:
        """What it holds, and what was left out."""
        size = self.size
        yield "The study compares central, distributed and local DP, with attacks."
        yield f"  It takes roughly {_roughly(self.cpu_seconds / 2)} on 2 cores, and less on more."
        if self.local_epsilon > LOCAL_EPSILON:
            cost = Traits.of(randomized_response).cost(size, LOCAL_EPSILON)
            yield (
                f"  Randomized response runs at epsilon {self.local_epsilon}. At {LOCAL_EPSILON}, "
                f"{cost.reason}."
            )
        if limit := self.ease_items:
            yield (
                f"  EASE learns only the {limit:,} most frequent of {size.items:,} items. Hybrid "
                "and iALS know them all."
            )
        if self.samples_users:
            yield f"  All {size.users:,} users train, and a sample of {TEST_USERS:,} is tested."
        if len(self.seeds) < 5:
            yield f"  With {size.rows:,} rows, it has three seeds, to save time."
        if not self.has_attributes:
            yield "  Left out: the attack on attributes such as gender, which needs --users."


def _roughly(seconds: float) -> str:
    """To one significant digit, and never under two of its unit."""
    minutes = max(seconds / 60, 2)
    amount, unit = (minutes, "minutes") if minutes < 95 else (minutes / 60, "hours")
    return f"{float(f'{amount:.1g}'):,.0f} {unit}"
