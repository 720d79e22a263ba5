"""The guarantees that a user's own device gives, and the table of all kinds of guarantee."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from noisyrec.privacy.budgets.accounting import largest
from noisyrec.privacy.guarantees.central import Central, Distributed
from noisyrec.privacy.guarantees.guarantee import UNCHECKED, Evidence, Guarantee
from noisyrec.privacy.guarantees.risk import Risk, delta_for, of_pure_rows

# An attack's bound is wrong one time in 20, by a little.
AUDIT_SLACK = 0.1


@dataclass(frozen=True, kw_only=True)
class Local(Guarantee):
    """Local DP: each user's device noises their rows, and the server stores only those."""

    trust = "local"
    trusts_server = False
    perturbs_rows = True
    covered = "what the devices upload"
    stored = "the noised rows"
    breach_shows = "each person's history with noise in it"
    check_name = "attack: a lower bound"
    reliance = "Each user's device adds the noise, so the server need not be trusted."
    tuning_caveat = (
        "the proof covers the uploaded rows and not the model, which was stopped or tuned on true "
        "validation rows"
    )
    exclusions = (
        "The proof starts at the training rows. It does not cover preprocessing, the catalogue, "
        "choosing a setting from these results, or noise whose seed is known."
    )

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
            covers_model=not evidence.chose_on_validation,
        )
        return found.with_risk(of_pure_rows(evidence.epsilon, evidence.profile_items, delta)), []

    def nominal_epsilon_for(self, user_epsilon: float) -> float:
        def of_a_user(epsilon: float) -> float:
            return of_pure_rows(epsilon, self.profile_items, self.user_delta).user_epsilon

        return largest(of_a_user, user_epsilon, 1.0, 1e-6)

    @property
    def refuted(self) -> bool:
        return self.worst_audited_epsilon > self.guaranteed_epsilon + AUDIT_SLACK


@dataclass(frozen=True, kw_only=True)
class OwnRows(Guarantee):
    """The guarantee of a model that reads no other user's rows, and so needs no noise."""

    trust = "device"
    trusts_server = False
    covered = "other users' lists"
    stored = "no rows, if they stay on the devices"
    breach_shows = "the true histories, unless those stay on people's devices"
    check_name = "replay on other users' rows"
    reliance = "A list can be made on its user's device, so no server need be trusted."
    exclusions = (
        "The proof takes the items' features and the catalogue as public. A list is made from its "
        "user's true profile, so only that user may see it."
    )

    @classmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        audited, faults = evidence.audited_epsilon, []
        if audited > 0 or evidence.chose_on_validation:
            faults.append("its lists depend on other users' rows, so it has no guarantee.")
        elif not (evidence.proven or evidence.check):
            faults.append(UNCHECKED)
        found = cls(
            epsilon=evidence.epsilon,
            unit=evidence.unit,
            guaranteed_epsilon=math.inf if faults else 0.0,
            worst_audited_epsilon=audited,
            no_finite_epsilon=audited > 0,
            user_delta=0.0,
            profile_items=evidence.profile_items,
            protected_units=evidence.users,
        )
        return found.with_risk(Risk.of_mu(0, 0)), faults

    @property
    def refuted(self) -> bool:
        return self.worst_audited_epsilon > 0

    @property
    def kind(self) -> str:
        return "no use of other users' rows" if self.proven else super().kind

    @classmethod
    def leaks_at(cls, max_tpr: float, people: str = "") -> list[str]:
        return [
            "The model is made without anyone's history, so an attacker who studies it finds out "
            "nothing about who is in the data.",
            cls.what_still_shows(),
        ]


KINDS: dict[str, type[Guarantee]] = {
    kind.trust: kind for kind in (Local, Central, Distributed, OwnRows)
}
COLUMNS = ["trust", *dict.fromkeys(one.name for kind in KINDS.values() for one in fields(kind))]


def as_row(guarantee: Guarantee) -> dict[str, Any]:
    return {"trust": guarantee.trust} | asdict(guarantee)


def from_row(row: Mapping[str, Any]) -> Guarantee:
    kind = KINDS[row["trust"]]
    return kind(**{field.name: row[field.name] for field in fields(kind)})
