"""Local DP: each user's device noises their rows, and the server stores only those."""

import math
from dataclasses import dataclass
from typing import Self

from noisyrec.privacy.budgets.accounting import largest
from noisyrec.privacy.guarantees.guarantee import Evidence, Guarantee
from noisyrec.privacy.guarantees.risk import delta_for, of_pure_rows

# An attack's bound is wrong one time in 20, by a little.
AUDIT_SLACK = 0.1


@dataclass(frozen=True, kw_only=True)
class Local(Guarantee):
    trust = "local"
    trusts_server = False
    perturbs_rows = True
    covered = "what the devices upload"
    stored = "the noised rows"
    breach_shows = "each person's history with noise in it"
    check_name = "attack: a lower bound"

    @classmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        audit, delta = evidence.check or {}, delta_for(evidence.delta, evidence.users)
        found = cls(
            epsilon=evidence.epsilon,
            unit=evidence.unit,
            guaranteed_epsilon=evidence.epsilon if evidence.proven else math.inf,
            worst_audited_epsilon=audit.get("worst_audited_epsilon", math.nan),
            no_finite_epsilon=bool(audit.get("no_finite_epsilon")) and not evidence.proven,
            user_delta=delta,
            profile_items=evidence.profile_items,
            protected_units=evidence.users,
            covers_model=not any(one["chose_on_validation"] for one in evidence.trainings),
        )
        return found.with_risk(of_pure_rows(evidence.epsilon, evidence.profile_items, delta)), []

    def nominal_epsilon_for(self, user_epsilon: float) -> float:
        def of_a_user(epsilon: float) -> float:
            return of_pure_rows(epsilon, self.profile_items, self.user_delta).user_epsilon

        return largest(of_a_user, user_epsilon, 1.0, 1e-6)

    @property
    def reliance(self) -> str:
        return "Each user's device adds the noise, so the server need not be trusted."

    @property
    def refuted(self) -> bool:
        return self.worst_audited_epsilon > self.guaranteed_epsilon + AUDIT_SLACK

    @property
    def summary(self) -> str:
        if self.covers_model or not self.proven:
            return super().summary
        return (
            f"{super().summary}; the proof covers the uploaded rows and not the model, which was "
            "stopped or tuned on true validation rows"
        )

    @property
    def exclusions(self) -> str:
        return (
            "The proof starts at the training rows. It does not cover preprocessing, the "
            "catalogue, choosing a setting from these results, or noise whose seed is known."
        )
