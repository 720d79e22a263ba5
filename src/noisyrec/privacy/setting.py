"""One setting of privacy: a point of the grid."""

import math
from dataclasses import dataclass
from typing import Any, Literal

NO_MECHANISM = "none"
DEFAULT_DELTA = 1e-5
Unit = Literal["interaction", "user"]


@dataclass(frozen=True)
class Privacy:
    mechanism: str = NO_MECHANISM
    epsilon: float = math.inf
    # By name, in alphabetical order.
    parameters: tuple[tuple[str, Any], ...] = ()
    delta: float = 0.0
    # What epsilon is meant to protect.
    unit: Unit | None = None
    # On each user's rows, which is local DP, or in a trusted server's training, which is central.
    acts_on: Literal["rows", "training"] | None = None

    @property
    def label(self) -> str:
        """The column `mechanism` of the results."""
        listed = ", ".join(f"{name}={_spelled(value)}" for name, value in self.parameters)
        return f"{self.mechanism}({listed})" if listed else self.mechanism

    def __str__(self) -> str:
        return f"{self.label}={self.epsilon:g}" if self.acts_on else "no-DP"


def safe_delta(protected: int) -> float:
    """The largest power of ten that is at most one over the number of protected units."""
    return 10.0 ** -math.ceil(math.log10(max(protected, 1)))


def _spelled(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
