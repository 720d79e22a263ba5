"""What a setting promises and what its audit found, in words that keep the two apart."""

import math
from dataclasses import dataclass

# An attack's bound is wrong one time in 20, by a little.
AUDIT_SLACK = 0.1
UNPROVEN = "no proven guarantee"
_UNITS = {
    "interaction": "any one interaction, but not a whole profile",
    "user": "a user's whole profile",
}
_TRUST = {
    "local": "Each user's device adds the noise, so the server need not be trusted.",
    "central": "The server holds the true rows, and has to be trusted.",
}
_EXCLUDED = {
    "local": "It covers the stored training rows only: not the validation rows that stop and tune "
    "a model, preprocessing, the catalogue, choosing a setting from these results, or noise whose "
    "seed is known.",
    "central": "It covers the released model, from the training rows on: not preprocessing, the "
    "catalogue, tuning without DP, choosing a setting from these results, or noise whose seed is "
    "known. A list is made from its user's true profile, so only that user may see it.",
}


@dataclass(frozen=True)
class Guarantee:
    """A row of privacy.parquet."""

    epsilon: float
    trust: str
    unit: str
    delta: float
    guaranteed_epsilon: float
    worst_audited_epsilon: float
    no_finite_epsilon: bool

    @property
    def audited(self) -> bool:
        return not math.isnan(self.worst_audited_epsilon)

    @property
    def refuted(self) -> bool:
        if self.trust == "central":
            return self.worst_audited_epsilon > self.epsilon
        return self.worst_audited_epsilon > self.guaranteed_epsilon + AUDIT_SLACK

    @property
    def proven(self) -> bool:
        return math.isfinite(self.guaranteed_epsilon) and not self.refuted

    @property
    def ruled_out(self) -> bool:
        """A proof outranks an audit that saw no wrong guess: a large epsilon makes those rare."""
        return self.refuted or (self.no_finite_epsilon and not self.proven)

    @property
    def measured(self) -> bool:
        """Whether the audit's figure says more than how many trials it had."""
        return self.audited and not self.ruled_out

    @property
    def leak(self) -> float:
        """The best that is known of its epsilon: the proof, else the audit, else its name."""
        if self.proven:
            # A crumb of unspent budget must not decide between two models.
            return max(self.guaranteed_epsilon, self.epsilon)
        return self.worst_audited_epsilon if self.measured else self.epsilon

    @property
    def kind(self) -> str:
        """Epsilons of different kinds promise different things."""
        if not self.proven:
            return UNPROVEN
        protected = "a whole profile" if self.unit == "user" else "one interaction"
        return f"{self.trust} DP for {protected}"

    @property
    def summary(self) -> str:
        if self.proven:
            delta = f", δ = {self.delta:g}" if self.delta > 0 else ""
            return f"{self.kind}, with a proven ε = {self.leak:.6g}{delta}"
        if self.ruled_out:
            shown = f"its trials show {self.worst_audited_epsilon:.2f} or more"
            found = "refutes its proof" if self.refuted else f"found no finite ε ({shown})"
            return f"{UNPROVEN}, and the audit {found}"
        if self.audited:
            return f"{UNPROVEN}, and the audit puts its ε at {self.leak:.2f} or more"
        return f"{UNPROVEN}, and not audited"

    @property
    def promise(self) -> str:
        if not self.proven:
            return f"The ε of {self.epsilon:.12g} only sets the noise, and promises nothing."
        return f"It protects {_UNITS[self.unit]}. {_TRUST[self.trust]}"

    @property
    def exclusions(self) -> str:
        return _EXCLUDED[self.trust]
