"""The setting that leaks least within a tolerated loss of recall, judged on validation rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from noisyrec.report.comparisons import Figures
from noisyrec.report.guarantee import Guarantee
from noisyrec.report.setting import Place, Setting
from noisyrec.report.study import SERIES, Study


@dataclass(frozen=True)
class Need:
    """The kind of guarantee that a reader asks for."""

    label: str
    # After "with".
    phrase: str
    met_by: Callable[[Guarantee], bool]
    # The mechanism that would meet it.
    remedy: str = "randomized-response or central-user"


ANY = Need("any proven guarantee", "a proven guarantee", lambda given: given.proven)
WHOLE_PROFILE = Need(
    "a guarantee for a whole profile",
    "a guarantee for a whole profile",
    lambda given: given.proven and given.unit == "user",
    "central-user",
)
UNTRUSTED_SERVER = Need(
    "a guarantee against the server too",
    "a guarantee against the server",
    lambda given: given.proven and given.trust == "local",
    "randomized-response",
)
NO_PROOF = Need(
    "no proof: the audit will do",
    "a proof or a finite audited ε",
    lambda given: not given.ruled_out,
)
NEEDS = (ANY, WHOLE_PROFILE, UNTRUSTED_SERVER, NO_PROOF)
_NOISE = Need("", "noise", lambda _: True)


@dataclass(frozen=True)
class Option:
    """The answer to a need, for a tolerated loss in percent from `start` and below `stop`."""

    need: Need
    start: float
    stop: float
    headline: str
    reason: str
    # What the report's questions are answered for.
    setting: Setting
    # Whether that is the choice or the nearest to one, and not just an example.
    chosen: bool = True

    @property
    def within_tolerance(self) -> bool:
        return math.isfinite(self.start)


class Choice:
    """Among the settings with DP of one dataset and protocol."""

    def __init__(self, study: Study, place: Place) -> None:
        self.study, self.place = study, place
        self._changes: dict[Setting, Figures] = {}
        own = [setting for setting in study.settings if setting.place == place]
        self.private = [setting for setting in own if setting.private]
        valid = {setting: study.figure(setting, "valid_recall").value for setting in own}
        baselines = [setting for setting in own if setting == setting.baseline]
        validated = [setting for setting in baselines if valid[setting] > 0]
        # The best model without DP, from which every loss is counted.
        self.reference = (
            max(validated, key=valid.__getitem__) if validated else max(baselines, key=self._recall)
        )
        self.validation_loss = {
            setting: 100 * (1 - valid[setting] / valid[self.reference])
            for setting in own
            if validated and not math.isnan(valid[setting])
        }

    def _recall(self, setting: Setting) -> float:
        return self.study.figure(setting, "recall").value

    def change_pct(self, setting: Setting) -> Figures:
        """Of each group's mean recall on the test rows, from the reference's."""
        if setting not in self._changes:
            comparisons = self.study.comparisons[self.place]
            self._changes[setting] = comparisons.recall_change_pct(setting, self.reference)
        return self._changes[setting]

    @cached_property
    def noisiest(self) -> list[Setting]:
        """For each mechanism, the model with the highest recall at its smallest epsilon."""
        found: dict[str, Setting] = {}
        for setting in sorted(self.private, key=lambda one: (one.epsilon, -self._recall(one))):
            if setting == setting.plain:
                found.setdefault(setting.mechanism, setting)
        return list(found.values())

    @cached_property
    def options(self) -> list[Option]:
        """A tolerance is never negative."""
        return [option for need in NEEDS for option in self._options(need) if option.stop > 0]

    def option(self, need: Need, tolerated_pct: float) -> Option:
        return next(
            option
            for option in self.options
            if option.need is need and option.start <= tolerated_pct < option.stop
        )

    def _meeting(self, need: Need) -> list[Setting]:
        return [setting for setting in self.private if need.met_by(self.study.guarantee(setting))]

    def _options(self, need: Need) -> Iterator[Option]:
        # Where the default cannot be met, the reader is told so, and still gets an answer.
        ladder = [ANY, NO_PROOF, _NOISE]
        weaker = ladder[ladder.index(need) :] if need in ladder else [need]
        searched = next(filter(self._meeting, weaker), need)
        if not (steps := self._frontier(searched)):
            headline, reason = self._refusal(searched)
            yield Option(need, -math.inf, math.inf, headline, reason, self.noisiest[0], False)
            return
        stops = [*map(self.validation_loss.__getitem__, steps), math.inf]
        headline = f"No setting with {searched.phrase} loses so little recall."
        reason = f"The nearest is {steps[0]}, which needs a tolerance of {rounded_up(stops[0])}%."
        yield Option(need, -math.inf, stops[0], *self._warned(headline, reason, searched), steps[0])
        for setting, start, stop in zip(steps, stops, stops[1:], strict=False):
            words = self._warned(*self._advice(setting, searched), searched)
            yield Option(need, start, stop, *words, setting)

    def _warned(self, headline: str, reason: str, searched: Need) -> tuple[str, str]:
        if searched is _NOISE:
            return (
                "Ship none of these for privacy: no setting has a proven guarantee, and each "
                "fails the audit.",
                f"For a guarantee, add {ANY.remedy} to the mechanisms. {headline} {reason}",
            )
        warning = "" if self._meeting(ANY) else "No setting here has a proven guarantee. "
        return warning + headline, reason

    def _frontier(self, need: Need) -> list[Setting]:
        """By rising loss, each setting that leaks less than all before it."""

        def leak(setting: Setting) -> tuple[bool, float, int]:
            given = self.study.guarantee(setting)
            unknown = not (given.proven or given.measured)
            return unknown, given.leak, -sum(one.met_by(given) for one in NEEDS)

        steps: list[Setting] = []
        judged = filter(self.validation_loss.__contains__, self._meeting(need))
        for setting in sorted(judged, key=lambda one: (self.validation_loss[one], leak(one))):
            if not steps or leak(setting) < leak(steps[-1]):
                steps.append(setting)
        return steps

    def _advice(self, setting: Setting, need: Need) -> tuple[str, str]:
        if need is _NOISE:
            return "To show the cost:", f"{setting} is the noisiest within the tolerance."
        given = self.study.guarantee(setting)
        measure = "proven" if given.proven else "audited" if given.audited else "nominal"
        if need is NO_PROOF and self._meeting(ANY):
            measure = "proven or audited" if given.audited else measure
        reason = f"Within the tolerated loss, it has the smallest {measure} ε."
        if len({self.study.guarantee(one).kind for one in self._meeting(need)}) > 1:
            reason += " That compares unlike guarantees, so choose the kind that you need."
        if given.proven:
            return f"Ship {setting}.", reason
        return f"If you can do without a proof, ship {setting}.", reason

    def _refusal(self, need: Need) -> tuple[str, str]:
        if self._meeting(need):
            return (
                "No setting can be chosen.",
                "Choosing takes hits on validation rows, with DP and without. There are none.",
            )
        return f"No setting here has {need.phrase}.", f"Add {need.remedy} to the mechanisms."


def rounded_up(loss_pct: float) -> str:
    """So that a reader who tolerates the loss that they were shown is offered its setting."""
    return f"{math.ceil(loss_pct * 10) / 10:z.1f}"


class Choices(dict[Place, Choice]):
    """For each dataset and protocol that has a setting with DP."""

    def __init__(self, study: Study) -> None:
        places = dict.fromkeys(setting.place for setting in study.settings if setting.private)
        super().__init__({place: Choice(study, place) for place in places})
        tolerated = study.config["report"]["tolerated_loss_pct"]
        # What the report opens with.
        self.defaults = [choice.option(ANY, tolerated) for choice in self.values()]

    def defaults_first(self, rows: pd.DataFrame) -> pd.DataFrame:
        """So that a figure starts with the panels of the settings that the report opens with."""
        series = [option.setting[: len(SERIES)] for option in self.defaults]
        leading = pd.MultiIndex.from_frame(rows[SERIES]).isin(series)
        return pd.concat([rows[leading], rows[~leading]])

    @property
    def offered(self) -> list[Setting]:
        """Every setting that some tolerance and need lead to."""
        options = (option for choice in self.values() for option in choice.options)
        return list(dict.fromkeys(option.setting for option in options))
