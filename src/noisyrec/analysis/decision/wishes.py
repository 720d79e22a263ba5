"""What a user asks of a setting, and the epsilon that this leaves for each planned release."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from noisyrec.config.release import Allowance
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA


@dataclass(frozen=True)
class Wishes:
    """The keys of a config that the decision follows. The page lets a reader change three."""

    tolerated_loss_pct: float
    max_epsilon: float
    trust_server: bool
    # These are keys of `release`. Without a total of their own, the releases share `max_epsilon`.
    planned: int = 1
    total_epsilon: float | None = None
    delta: float = MAX_DEFAULT_DELTA

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Wishes":
        """Read the wishes from a study's stored config."""
        report, allowance = config["report"], Allowance.of(config)
        return cls(
            report["tolerated_loss_pct"],
            report["max_epsilon"],
            report["trust_server"],
            allowance.planned,
            config.get("release", {}).get("total_epsilon"),
            allowance.delta,
        )

    @property
    def total(self) -> float:
        """The whole-user epsilon that all planned releases may add up to."""
        return self.max_epsilon if self.total_epsilon is None else self.total_epsilon

    @cached_property
    def ceiling(self) -> float:
        """The largest whole-user epsilon that a shipped setting may have."""
        return min(self.max_epsilon, _each_epsilon(self.total, self.delta, self.planned))

    def total_for(self, epsilon: float) -> float:
        """Return the smallest total that gives each planned release this epsilon."""
        if self.planned == 1 or not 0 < epsilon < math.inf:
            return epsilon
        # A share has three digits, and the releases leave some delta for their catalogues.
        step = 10.0 ** (math.floor(math.log10(epsilon)) - 2)
        mu = gaussian_mu(math.ceil(round(epsilon / step, 6)) * step, self.delta)
        spared = self.planned * Allowance(self.total, self.delta).catalogue_delta
        return gaussian_epsilon(mu * math.sqrt(self.planned), self.delta - spared) * (1 + 1e-8)


@cache
def _each_epsilon(total: float, delta: float, planned: int) -> float:
    return Allowance(total, delta, planned).each_epsilon
