"""A model that reads no other user's rows. It needs no noise, and leaks nothing to others."""

import math
from dataclasses import dataclass
from typing import Self

from noisyrec.privacy.guarantees.guarantee import UNCHECKED, Evidence, Guarantee
from noisyrec.privacy.guarantees.risk import Risk


@dataclass(frozen=True, kw_only=True)
class OwnRows(Guarantee):
    trust = "device"
    trusts_server = False
    covered = "other users' lists"
    stored = "no rows, if they stay on the devices"
    breach_shows = "the true histories, unless those stay on people's devices"
    check_name = "replay on other users' rows"

    @classmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        audited = evidence.check["epsilon"] if evidence.check else math.nan
        faults = []
        if audited > 0 or any(one["chose_on_validation"] for one in evidence.trainings):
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
    def reliance(self) -> str:
        return "A list can be made on its user's device, so no server need be trusted."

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
            cls.what_still_shows(cls.breach_shows),
        ]

    @property
    def exclusions(self) -> str:
        return (
            "The proof takes the items' features and the catalogue as public. A list is made from "
            "its user's true profile, so only that user may see it."
        )
