"""Distributed DP: devices add the noise in shares, and the server sees only noised sums."""

from dataclasses import dataclass, fields, replace
from typing import Self

from noisyrec.privacy.guarantees.central import Central
from noisyrec.privacy.guarantees.guarantee import Evidence


@dataclass(frozen=True, kw_only=True)
class Distributed(Central):
    """A guarantee against the server too. Its sums and its check are those of central DP."""

    trust = "distributed"
    trusts_server = False
    budget = "noisyrec.privacy.budgets.skellam:SkellamBudget"
    needs_parts = True
    covered = "the model and all that the server sees"
    stored = "noised sums only"
    breach_shows = "who takes part, and totals with noise in them"

    honest: float = 1.0
    # For each user and training: the bytes of all rounds, and the most bits that a number takes.
    upload_bytes: float = 0
    rounds: float = 0
    bits: float = 0
    # If only that part of the `honest` users add their noise.
    epsilon_at_half_honest: float = 0
    epsilon_at_tenth_honest: float = 0

    @classmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        found, notices = super().established(evidence)
        own = (field.name for field in fields(cls)[len(fields(Central)) :])
        largest = {name: max(training[name] for training in evidence.trainings) for name in own}
        return replace(found, **largest), notices

    @property
    def reliance(self) -> str:
        return (
            f"The server need not be trusted, if {100 * self.honest:g}% of the users add their "
            "noise and secure aggregation hides each one's part. That cryptography is assumed "
            "here, and not implemented."
        )
