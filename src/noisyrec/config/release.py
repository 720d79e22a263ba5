"""The settings under `release`, which hold for every release about the same users."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA
from noisyrec.values import Real, Settings, Share, Whole

# Each private choice of a catalogue takes this part of delta, which bounds their number.
CATALOGUE_PART_OF_DELTA, MAX_PLANNED = 1e-3, 500
# What `init` writes: a release each month, for a year.
USUAL_PLANNED = 12


class ReleaseSettings(Settings):
    # Left out, they are `report.max_epsilon`, and the study's `delta` or else 1e-5.
    total_epsilon: Annotated[Real, Field(ge=0)] | None = None
    delta: Share | None = None
    ledger: Path = Path("ledger.json")
    # Only the user can answer these two, so a release asks where it needs them.
    planned: Annotated[Whole, Field(ge=1, le=MAX_PLANNED)] | None = None
    public_catalogue: bool | None = None


@dataclass(frozen=True)
class Allowance:
    """What all releases about the same users may spend, and how many are planned to share it."""

    total_epsilon: float
    delta: float = MAX_DEFAULT_DELTA
    planned: int = 1

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """Read it from a config as plain values: `Config.model_dump()`, or a study's stored one."""
        release = config.get("release") or {}
        total = release.get("total_epsilon")
        return cls(
            float(config["report"]["max_epsilon"] if total is None else total),
            release.get("delta") or config.get("delta") or MAX_DEFAULT_DELTA,
            release.get("planned") or 1,
        )

    @property
    def catalogue_delta(self) -> float:
        return self.delta * CATALOGUE_PART_OF_DELTA

    @property
    def each_epsilon(self) -> float:
        """The epsilon that each planned release can have, rounded down to three digits.

        It leaves room for private catalogues, so it does not depend on `public_catalogue`.
        """
        if self.planned == 1 or not 0 < self.total_epsilon < math.inf:
            return self.total_epsilon
        mu = gaussian_mu(self.total_epsilon, self.delta - self.planned * self.catalogue_delta)
        return rounded_down(gaussian_epsilon(mu / math.sqrt(self.planned), self.delta))

    def part_taken_by(self, epsilon: float) -> float:
        """Return the part of the whole budget that one release takes. Such parts add up."""
        if not (epsilon and self.total_epsilon):
            return math.inf if epsilon else 0.0
        return (gaussian_mu(epsilon, self.delta) / gaussian_mu(self.total_epsilon, self.delta)) ** 2


def rounded_down(epsilon: float) -> float:
    """Keep three digits of an epsilon, so that it can be typed and still fits the budget."""
    if not epsilon:
        return 0.0
    digits = 2 - math.floor(math.log10(epsilon))
    return round(math.floor(epsilon * 10**digits) / 10**digits, digits)
