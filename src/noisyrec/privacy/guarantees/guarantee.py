"""What a setting promises, to whom, and what its check found.

Each kind of guarantee is a subclass, which `kinds.py` lists.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

from noisyrec.privacy.guarantees.risk import Risk

UNPROVEN = "no proven guarantee"
NOTHING_PROVEN = (
    "Nothing proven keeps an attacker from finding out whose history was used, or what is in it."
)
# A bound on an attacker that is above this protects nobody.
NEARLY_ALL = 0.995
UNCHECKED = "it has no guarantee until the replay check has run. Set `audit.trials` above 0."


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a study knows of a setting once its jobs have run."""

    epsilon: float
    unit: str
    # The config's, if it sets one.
    delta: float | None
    # The code is ours, and we have proven it.
    proven: bool
    # What the audit or the replay check stored, unless they are off.
    check: Mapping[str, Any] | None
    # What each of its trainings stored as `released.json`.
    trainings: Sequence[Mapping[str, Any]]
    users: int
    # The 95th percentile of the users' numbers of training rows.
    profile_items: int

    @property
    def audited_epsilon(self) -> float:
        """What the replay check found, or NaN if it is off."""
        return self.check["epsilon"] if self.check else math.nan

    @property
    def chose_on_validation(self) -> bool:
        return any(training["chose_on_validation"] for training in self.trainings)

    def largest(self, key: str) -> Any:
        return max(training[key] for training in self.trainings)


@dataclass(frozen=True, kw_only=True)
class Guarantee(ABC):
    """What one setting promises and what its check found. The fields are privacy.parquet's."""

    trust: ClassVar[str]
    trusts_server: ClassVar[bool]
    # Either the rows are noised before training, or training adds noise through this `Budget`.
    perturbs_rows: ClassVar[bool] = False
    budget: ClassVar[str | None] = None
    # Its budget rounds each user's part of a sum.
    needs_parts: ClassVar[bool] = False
    # In sentences: what the proof is about, and what the server holds.
    covered: ClassVar[str]
    stored: ClassVar[str]
    breach_shows: ClassVar[str]
    check_name: ClassVar[str]
    # What the proof leaves out: always, and where a model was chosen on true validation rows.
    exclusions: ClassVar[str]
    tuning_caveat: ClassVar[str] = ""

    epsilon: float
    unit: str
    delta: float = 0.0
    guaranteed_epsilon: float = math.inf
    worst_audited_epsilon: float = math.nan
    no_finite_epsilon: bool = False
    user_epsilon: float = math.inf
    user_delta: float = math.nan
    max_tpr_at_1pct: float = 1.0
    profile_items: int = 0
    protected_units: int = 0
    # False if the model was stopped or tuned on true validation rows.
    covers_model: bool = True
    # Above 1, its recall is a forecast for so many times the users. Its figures here are today's.
    more_users: float = 1.0

    @classmethod
    @abstractmethod
    def established(cls, evidence: Evidence) -> tuple[Self, list[str]]:
        """Return the guarantee that the evidence supports, and what its user should be told."""

    @property
    @abstractmethod
    def refuted(self) -> bool:
        """Whether the audit or the replay check found a larger loss than the proof allows."""

    @property
    @abstractmethod
    def reliance(self) -> str:
        """The sentence that says whom a user has to trust."""

    def nominal_epsilon_for(self, user_epsilon: float) -> float:
        """Return the epsilon at which this mechanism has that one for a whole user."""
        return user_epsilon

    def with_risk(self, risk: Risk) -> Self:
        """Fill in the risk for a whole user, which holds only if the guarantee is proven."""
        return replace(self, **asdict(risk)) if self.proven else self

    @property
    def audited(self) -> bool:
        return not math.isnan(self.worst_audited_epsilon)

    @property
    def proven(self) -> bool:
        return math.isfinite(self.guaranteed_epsilon) and not self.refuted

    @property
    def ruled_out(self) -> bool:
        """Whether its check shows that no guarantee holds.

        A proof outranks an audit that saw no wrong guess, since a large epsilon makes those rare.
        """
        return self.refuted or (self.no_finite_epsilon and not self.proven)

    @property
    def protects_nobody(self) -> bool:
        """Whether an attacker may find nearly everyone, for all that the proof says."""
        return not self.proven or self.max_tpr_at_1pct > NEARLY_ALL

    @property
    def delta_is_safe(self) -> bool:
        """Whether delta is too small to allow for publishing a few protected units whole."""
        return self.delta * self.protected_units <= 1 + 1e-9

    @property
    def kind(self) -> str:
        """The name of its kind, such as "central DP for a whole user", for the reader."""
        if not self.proven:
            return UNPROVEN
        return f"{self.trust} DP for {'a whole user' if self.unit == 'user' else 'one interaction'}"

    @property
    def summary(self) -> str:
        if self.proven:
            delta = f" and δ = {self.delta:g}" if self.delta > 0 else ""
            caveat = "" if self.covers_model else f"; {self.tuning_caveat}"
            return f"{self.kind}, with a proven ε = {self.guaranteed_epsilon:.6g}{delta}{caveat}"
        found = f"{self.worst_audited_epsilon:.2f} or more"
        if self.refuted:
            return f"{UNPROVEN}, and the audit refutes its proof (it shows {found})"
        if self.ruled_out:
            return f"{UNPROVEN}, and the audit found no finite ε (its trials show {found})"
        if self.audited:
            return f"{UNPROVEN}, and the audit puts its ε at {found}"
        return f"{UNPROVEN}, and not audited"

    @property
    def promise(self) -> str:
        if not self.proven:
            return "Its nominal ε only sets the noise, and promises nothing."
        if self.unit == "user":
            return self.reliance
        return (
            f"For a whole user with {self.profile_items:,} items, that is ε = "
            f"{spelled_epsilon(self.user_epsilon)}, and more for the 1 user in 20 who may have "
            f"more. {self.reliance}"
        )

    @property
    def what_leaks(self) -> list[str]:
        """Two sentences for a reader who is no engineer. A release's card has the same two."""
        if not self.proven:
            return [NOTHING_PROVEN, self.what_still_shows()]
        people = "those people"
        if self.unit != "user" and self.user_epsilon:
            people += f" who have up to {self.profile_items:,} items"
        return self.leaks_at(self.max_tpr_at_1pct, people)

    @classmethod
    def leaks_at(cls, max_tpr: float, people: str = "those people") -> list[str]:
        """Return the two sentences for a proof that lets an attacker find at most that share."""
        return [
            f"An attacker who studies {cls.covered} to find out whose history was used "
            f"{spotted(max_tpr)} of {people}, while wrongly naming 1 in 100 others (a blind guess "
            "spots 1%).",
            cls.what_still_shows(),
        ]

    @classmethod
    def what_still_shows(cls) -> str:
        return (
            "A person's own recommendations still show their tastes, and whoever breaks into the "
            f"server finds {cls.breach_shows}."
        )


def spelled_epsilon(epsilon: float) -> str:
    """Write an epsilon with three digits, rounded up so that it is never understated."""
    if not 0 < epsilon < math.inf:
        return "∞" if epsilon else "0"
    step = 10.0 ** min(math.floor(math.log10(epsilon)) - 2, 0)
    return f"{math.ceil(round(epsilon / step, 3)) * step:,.12g}"


def spelled_share(share: float) -> str:
    """Write a share in percent, rounded up to one decimal."""
    return f"{math.ceil(round(1000 * share, 3)) / 10:.1f}%".replace("100.0", "100")


def spotted(max_tpr: float) -> str:
    """Say what an attacker achieves who finds at most that share of the people in the data."""
    if max_tpr > NEARLY_ALL:
        return "may spot nearly all"
    return f"spots at most {spelled_share(max_tpr)}"
