"""One setting of privacy: a point of the grid."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:  # Only planning and the results read it, so its wording retrains nothing.
    from noisyrec.privacy.guarantees.guarantee import Guarantee

NO_MECHANISM = "none"
Unit = Literal["interaction", "user"]


@dataclass(frozen=True)
class Privacy:
    """A mechanism with its epsilon and parameters. The default is training without DP."""

    mechanism: str = NO_MECHANISM
    epsilon: float = math.inf
    # By name, in alphabetical order.
    parameters: tuple[tuple[str, Any], ...] = ()
    # None where the mechanism has none, or where it follows from the size of the data.
    delta: float | None = None
    # What epsilon is meant to protect.
    unit: Unit | None = None
    # It follows from the mechanism. None without DP.
    guarantee: type[Guarantee] | None = field(default=None, compare=False)

    @property
    def perturbs_rows(self) -> bool:
        return self.guarantee is not None and self.guarantee.perturbs_rows

    @property
    def budget(self) -> str | None:
        """The `module:Class` through which its training adds noise, if it does."""
        return self.guarantee.budget if self.guarantee else None

    @property
    def is_forecast(self) -> bool:
        return self.budget is not None and "more_users" in dict(self.parameters)

    @property
    def label(self) -> str:
        """The column `mechanism` of the results."""
        listed = ", ".join(f"{name}={_spelled(value)}" for name, value in self.parameters)
        return f"{self.mechanism}({listed})" if listed else self.mechanism

    def __str__(self) -> str:
        return f"{self.label}={self.epsilon:g}" if self.guarantee else "no-DP"


def _spelled(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
