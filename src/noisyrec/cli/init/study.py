"""The study that `init` writes: local, distributed and central DP, cut to the data's size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.release import USUAL_PLANNED, Allowance
from noisyrec.cost import DataSize
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA, delta_for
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
TOTAL_EPSILON = 10
# The tops of the usual rating scales, and how far up a scale a rating has to be to show liking.
SCALES, LIKED = (1, 2, 3, 4, 5, 6, 7, 10, 20, 100), 0.7
# Counts are scaled to 1..5 for each user, and most lie near the bottom.
COUNT_THRESHOLD = 1.5
_CATALOGUE_QUESTION = (
    "Before a release, answer one question in the config: is the items file public?",
    "  It is if it would be the same without any one user, as a shop's list of products is. Then "
    "set release.public_catalogue to true, and the release lists all its items.",
    "  It is not if it was made from the orders, or holds what single users made. Then set it to "
    "false, and the release names only items that enough users have, for part of its budget.",
)


def threshold_for(feedback: str, values: np.ndarray) -> str | float:
    """Choose a threshold by the scale alone. A release's card shows it, so it is not the mean."""
    if feedback != "ratings":
        return COUNT_THRESHOLD if feedback == "counts" else "none"
    low, high = np.quantile(values, [0.02, 0.98])
    if (top := next((top for top in SCALES if high <= top), None)) is None or low == high:
        return "none"
    # On a scale such as -10 to 10, liking starts a little above the middle.
    cut = (0.2 if low <= -top / 2 else LIKED) * top
    is_fraction = top == 1 and (values % 1).any()
    threshold = round(cut, 1) if is_fraction else math.ceil(round(cut, 1))
    return threshold if high >= threshold else "none"


@dataclass(frozen=True)
class StudyProposal:
    """Gives the lines and the description of a first study. `size` is that of the positives."""

    size: DataSize
    memory_gb: float
    protocol: str = "holdout"
    # Under `temporal`, the share of each held-out period, if it is not the default.
    period: float | None = None
    has_attributes: bool = False
    ready_made: bool = False
    has_items: bool = False
    has_features: bool = False
    public_catalogue: bool | None = None

    @property
    def allowance(self) -> Allowance:
        return Allowance(TOTAL_EPSILON, delta_for(None, self.size.users), USUAL_PLANNED)

    @property
    def seeds(self) -> list[int]:
        return list(range(5 if self.size.rows <= CHEAP_ROWS else 3))

    @property
    def is_lean(self) -> bool:
        """Say whether to keep only what the decision needs: `temporal` trains each model twice."""
        return self.protocol == "temporal" and self.size.rows > CHEAP_ROWS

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
        """Estimate the time, as fitted to three studies on an Ice Lake Xeon."""
        size, seeds = self.size, len(self.seeds)
        if self.is_lean:
            return 50 + 2e-4 * size.rows  # From one study only.
        tested = TEST_USERS if self.samples_users else size.users
        run = 1.5 + 1.7e-7 * tested * size.items + 5e-6 * size.rows
        ease = 1.7e-10 * (self.ease_items or size.items) ** 3
        protocol = (10 * seeds + 4) * run + (seeds + 3) * ease
        return 50 + (2 if self.protocol == "temporal" else 1) * protocol

    def config_lines(self) -> Iterator[str]:
        each = self.allowance.each_epsilon
        yield f"protocols: [{self.protocol}]"
        if self.period or self.samples_users:
            yield f"{PROTOCOLS[self.protocol].key}:"
        if self.period:
            yield f"  valid: {self.period}  # short periods, since new items come fast"
            yield f"  test: {self.period}"
        if self.samples_users:
            yield f"  test_users: {TEST_USERS}  # all other users only train"
        # Hybrid knows all items, so a capped EASE does not weaken the reference.
        models = "Hybrid, Pop-B" if self.is_lean else "Hybrid, EASE, iALS, Pop-B"
        yield f"models: [{models}{', Content' if self.has_features else ''}]"
        yield "mechanisms:"
        yield "  # Central DP: a trusted server adds the noise."
        yield "  - central-user: {models: [Hybrid]}"
        if not self.is_lean:
            forecast = f"models: [Hybrid], more_users: 10, epsilons: [{each}, 1]"
            yield f"  - central-user: {{{forecast}}}  # a forecast"
            yield "  - central-interaction: {models: [Hybrid], epsilons: [1]}"
        yield "  # Distributed and local DP: the users' devices add it."
        distributed = [each] if self.is_lean else [each, 1]
        yield f"  - distributed-user: {{models: [Hybrid], epsilons: {distributed}}}"
        local = f"models: [EASE-device], epsilons: [{self.local_epsilon}]"
        yield f"  - randomized-response: {{{local}}}"
        epsilons = [each, 1] if self.is_lean else [TOTAL_EPSILON, each, 1]
        yield f"epsilons: {epsilons}  # smaller is more private; no DP is always added"
        yield f"seeds: {self.seeds}"
        attacks = {"attribute": self.has_attributes, "interaction": self.protocol == "holdout"}
        yield f"attacks: [{', '.join([*filter(attacks.get, attacks), 'relink'])}]"
        limits = f"tolerated_loss_pct: 10, max_epsilon: {TOTAL_EPSILON}"
        yield f"report: {{{limits}, trust_server: true}}"
        yield "release:"
        yield f"  planned: {USUAL_PLANNED}  # releases share max_epsilon; each can have {each}"
        if (delta := self.allowance.delta) < MAX_DEFAULT_DELTA:
            yield f"  delta: {delta:.0e}  # at most one over the users"
        if self.public_catalogue is not None:
            yield f"  public_catalogue: {str(self.public_catalogue).lower()}"
        elif self.has_items:
            yield "  # public_catalogue:  # true or false: is the items file public?"
        if limit := self.ease_items:
            yield "hyperparameters:"
            for name in ["EASE-device"] if self.is_lean else ["EASE", "EASE-device"]:
                yield f"  {name}: {{max_items: {limit}}}"

    def notes(self) -> Iterator[str]:
        """Say what the study holds, what was left out, and what a release will need."""
        size = self.size
        yield "The study compares central, distributed and local DP, with attacks."
        yield f"  It takes roughly {_roughly(self.cpu_seconds / 2)} on 2 cores, and less on more."
        if self.local_epsilon > LOCAL_EPSILON:
            cost = Traits.of(randomized_response).cost(size, LOCAL_EPSILON)
            yield (
                f"  Randomized response runs at epsilon {self.local_epsilon}. At {LOCAL_EPSILON}, "
                f"{cost.reason}."
            )
        if self.is_lean:
            yield (
                "  Each model is trained twice. To save time, it leaves out EASE, iALS, the "
                f"forecast, central-interaction and epsilon {TOTAL_EPSILON}."
            )
        elif limit := self.ease_items:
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
        yield (
            f"The config plans {USUAL_PLANNED} releases, such as one a month for a year. They "
            f"share a total epsilon of {TOTAL_EPSILON}, so each can have "
            f"{self.allowance.each_epsilon}, and the study judges that. For another number, change "
            "release.planned and `epsilons`."
        )
        if self.has_items and self.public_catalogue is None:
            yield from _CATALOGUE_QUESTION


def _roughly(seconds: float) -> str:
    """Spell a time to one significant digit, and never under two of its unit."""
    minutes = max(seconds / 60, 2)
    amount, unit = (minutes, "minutes") if minutes < 95 else (minutes / 60, "hours")
    return f"{float(f'{amount:.1g}'):,.0f} {unit}"
