"""The kinds of guarantee: central, distributed, local, and of a model that reads no other user.

Under central DP a trusted server adds noise to a training's sums. Under distributed DP the users'
devices add it in shares, and the server sees only the noised sums.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu, largest
from noisyrec.privacy.guarantees.guarantee import UNCHECKED, Evidence, Guarantee
from noisyrec.privacy.guarantees.risk import Risk, delta_for, of_pure_rows, safe_delta

# An attack's bound is wrong one time in 20, by a little.
AUDIT_SLACK = 0.1


@dataclass(frozen=True, kw_only=True)
class Central(Guarantee):
    """A guarantee against whoever gets the model, but not against the server."""

    trust = "central"
    trusts_server = True
    budget = "noisyrec.privacy.budgets.budget:Budget"
    covered = "the model"
    stored = "the true rows"
    breach_shows = "everyone's true history"
    check_name = "replay of the training"
    reliance = "The server holds the true rows, and has to be trusted."
    tuning_caveat = "the proof does not cover its tuning, which read true rows"
    exclusions = (
        "The proof starts at the training rows. It does not cover preprocessing, the catalogue, "
        "choosing a setting from these results, or noise whose seed is known. A list is made from "
        "its user's true profile, so only that user may see it."
    )

    @classmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        """Take the accountant's epsilon, unless the replay check refutes a stated sensitivity."""
        largest, audited = evidence.largest, evidence.audited_epsilon
        guaranteed, delta, notices = _spent(evidence), largest("delta"), []
        if fault := _fault(evidence):
            guaranteed, notices = math.inf, [fault]
        found = cls(
            epsilon=evidence.epsilon,
            unit=evidence.unit,
            delta=delta,
            guaranteed_epsilon=guaranteed,
            worst_audited_epsilon=audited,
            no_finite_epsilon=math.isinf(audited),
            user_delta=delta,
            profile_items=evidence.profile_items,
            protected_units=largest("protected"),
            covers_model=not evidence.chose_on_validation,
            more_users=largest("more_users"),
        )
        if not found.delta_is_safe:
            notices.append(_large_delta(found))
        if evidence.unit == "user" and guaranteed == largest("whole_epsilon"):
            return found.with_risk(Risk(guaranteed, largest("max_tpr"))), notices
        if not found.proven:
            return found, notices
        mu = gaussian_mu(guaranteed, delta) if guaranteed else 0.0
        if evidence.unit != "user":
            mu *= evidence.profile_items ** (largest("group_exponent") if evidence.proven else 1)
        return found.with_risk(Risk.of_mu(mu, delta)), notices

    def nominal_epsilon_for(self, user_epsilon: float) -> float:
        if self.unit == "user":
            return user_epsilon
        wanted, now, own = (
            gaussian_mu(one, self.delta)
            for one in (user_epsilon, self.user_epsilon, self.guaranteed_epsilon)
        )
        return gaussian_epsilon(wanted * own / now, self.delta)

    @property
    def refuted(self) -> bool:
        # A forecast's guarantee lies above its nominal epsilon.
        proven = self.guaranteed_epsilon if math.isfinite(self.guaranteed_epsilon) else 0
        return self.worst_audited_epsilon > max(self.epsilon, proven)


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
        return replace(found, **{name: evidence.largest(name) for name in own}), notices

    @property
    def reliance(self) -> str:  # type: ignore[override]
        return (
            f"The server need not be trusted, if {100 * self.honest:g}% of the users add their "
            "noise and secure aggregation hides each one's part. That cryptography is assumed "
            "here, and not implemented. The server does know who takes part, so a device without "
            "rows has to upload too."
        )


def _spent(evidence: Evidence) -> float:
    """Return the epsilon that is proven: the whole budget's, unless every run spent the same less.

    What a run spent may have followed from its releases, and then only the whole budget is proven.
    """
    whole = evidence.largest("whole_epsilon")
    probes = evidence.check["spent"] if evidence.check else [whole]
    spent = [*probes, *(training["epsilon"] for training in evidence.trainings)]
    is_fixed = math.isclose(min(spent), max(spent), rel_tol=1e-6)
    return max(spent) if is_fixed and max(spent) < 0.99 * whole else whole


def _fault(evidence: Evidence) -> str | None:
    """Say why the accountant's epsilon cannot be taken, if it cannot."""
    if evidence.check and evidence.audited_epsilon > evidence.largest("epsilon"):
        cause = "understates a sensitivity"
        if math.isinf(evidence.audited_epsilon):
            cause = "reads rows outside its budget"
        return f"it {cause}, so it has no guarantee. See {evidence.check['log']}."
    if not (evidence.proven or evidence.check):
        return UNCHECKED
    return None


def _large_delta(found: Guarantee) -> str:
    units = "users" if found.unit == "user" else "rows"
    return (
        f"a delta of {found.delta:g} is above one over the {found.protected_units:,} training "
        f"{units}, which allows for a few of them to be published whole. Remove `delta`, or set "
        f"it to {safe_delta(found.protected_units):g} or less."
    )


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
