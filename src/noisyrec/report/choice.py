"""The stored decision, and what the same rule answers to any other wishes of a reader."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from noisyrec.analysis.decision.rule import Decision, Option, Wishes, decide, trusted
from noisyrec.analysis.results.cell import CELL, Cell, Place
from noisyrec.analysis.results.study import SERIES, Study, at


@dataclass(frozen=True)
class Region:
    """The wishes from these up to, and without, the two `below` values. They have one answer."""

    wishes: Wishes
    loss_below: float
    epsilon_below: float
    decision: Decision


class Choice:
    """Among the options of one dataset and protocol."""

    def __init__(self, study: Study, place: Place) -> None:
        self.study, self.place = study, place
        rows = at(study.table("options"), place).to_dict("records")
        self.options = {option.setting: option for option in map(Option.from_row, rows)}
        [stored] = at(study.table("decision"), place).to_dict("records")
        self.reference = Cell(*place, stored["reference"])
        named = self.options.get(Cell(*(stored[key] for key in CELL)))
        self.decision = Decision(stored["verdict"], named)

    def subject(self, decision: Decision) -> Cell:
        """What the questions are answered for. Where nothing is named, it is just an example."""
        return decision.option.setting if decision.option else self.noisiest[0]

    @cached_property
    def noisiest(self) -> list[Cell]:
        """For each mechanism, the model with the highest recall at its smallest epsilon."""

        def order(setting: Cell) -> tuple[float, float]:
            return setting.epsilon, -self.study.figure(setting, "recall").value

        found: dict[str, Cell] = {}
        for setting in sorted(self.options, key=order):
            if setting == setting.plain:
                found.setdefault(setting.mechanism, setting)
        return list(found.values())

    @cached_property
    def regions(self) -> list[Region]:
        """All wishes, cut wherever the decision or what is said of it can change."""
        found = []
        for trust in (True, False):
            options = trusted(self.options.values(), trust)
            for least, epsilon_below in _spans([one.user_epsilon for one in options]):
                competing = [
                    one for one in options if not one.objection and one.user_epsilon <= least
                ]
                named = {
                    decide(competing, Wishes(loss, least, trust)).option
                    for loss, _ in _spans([one.valid_loss_pct.value for one in competing])
                }
                cuts = [
                    cut for one in named if one for cut in (*one.valid_loss_pct, one.loss_pct.value)
                ]
                for loss, loss_below in _spans(cuts):
                    wishes = Wishes(loss, least, trust)
                    found.append(
                        Region(wishes, loss_below, epsilon_below, decide(competing, wishes))
                    )
        return found

    @cached_property
    def offered(self) -> list[Cell]:
        """Every setting that some wishes lead to, starting with the config's."""
        decisions = [self.decision, *(region.decision for region in self.regions)]
        return list(dict.fromkeys(map(self.subject, decisions)))


def _spans(cuts: list[float]) -> list[tuple[float, float]]:
    starts = sorted({0.0, *(cut for cut in cuts if 0 < cut < math.inf)})
    return list(zip(starts, [*starts[1:], math.inf], strict=True))


class Choices(dict[Place, Choice]):
    """For each dataset and protocol that has a setting with DP."""

    def __init__(self, study: Study) -> None:
        places = dict.fromkeys(setting.place for setting in study.shippable)
        super().__init__({place: Choice(study, place) for place in places})
        # What the report opens with.
        self.defaults = [choice.offered[0] for choice in self.values()]
        self.offered = [setting for choice in self.values() for setting in choice.offered]

    def defaults_first(self, rows: pd.DataFrame) -> pd.DataFrame:
        """So that a figure starts with the panels of the settings that the report opens with."""
        series = [setting[: len(SERIES)] for setting in self.defaults]
        leading = pd.MultiIndex.from_frame(rows[SERIES]).isin(series)
        return pd.concat([rows[leading], rows[~leading]])
