"""The options of each dataset, and the wishes at which what is said of them can change."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import pandas as pd

from noisyrec.analysis.decision.curves import Curve, curves_of
from noisyrec.analysis.decision.option_tables import Judge
from noisyrec.analysis.decision.rule import (
    SHIP,
    Decision,
    Option,
    Wishes,
    decide,
    rounded_up,
    trusted,
)
from noisyrec.analysis.decision.search_steps import LEAST_EPSILON, NARROW
from noisyrec.analysis.results.keys import Cell, Place, at
from noisyrec.analysis.results.study import SERIES, Study


class Choice(Judge):
    """The stored options of one dataset and protocol, to be decided on under any wishes."""

    def __init__(self, study: Study, place: Place) -> None:
        super().__init__(study, place)
        rows = at(study.table("options"), place).to_dict("records")
        self.options = {option.setting: option for option in map(Option.from_row, rows)}
        self.searches = at(study.table("search"), place).to_dict("records")

    def decide(self, wishes: Wishes) -> Decision:
        return decide([*self.options.values()], wishes)

    def trusted(self, wishes: Wishes) -> list[Option]:
        """Return the options that ask for no more trust than the reader has."""
        return trusted(self.options.values(), wishes.trust_server)

    def curves(self, wishes: Wishes) -> list[Curve]:
        """Return the curves that ask for no more trust than the reader has."""
        return [
            one for one in self.all_curves if wishes.trust_server or not one.guarantee.trusts_server
        ]

    @cached_property
    def all_curves(self) -> list[Curve]:
        return curves_of(self)

    def name(self, setting: Cell) -> str:
        """Return what a reader is shown for a setting."""
        shown = self.study.shown(setting)
        is_free = setting in self.options and not setting.private
        return f"{shown.model}, which needs no noise" if is_free else str(shown)

    @cached_property
    def regions(self) -> list[Wishes]:
        """The least wishes of each region in which the report says the same, in ascending order.

        A region reaches up to the next one's tolerance, and up to the next larger epsilon.
        """
        found = []
        for trust in (True, False):
            wishes = replace(self.wishes, trust_server=trust)
            options, curves = self.trusted(wishes), self.curves(wishes)
            levels = [one.user_epsilon for one in options]
            # From these on, a search has room to try a larger epsilon.
            levels += [LEAST_EPSILON, *(NARROW * level for level in levels)]
            losses = [one.needed_tolerance for one in options if not one.objection]
            for curve in (one for one in curves if one.has_forecast):
                own = [curve.limit, *(point.loss.value for point in curve.points)]
                losses += map(rounded_up, own)
            for epsilon in _starts([*levels, *map(wishes.total_for, levels)]):
                found += self._by_tolerance(replace(wishes, max_epsilon=epsilon), _starts(losses))
        return found

    def _by_tolerance(self, wishes: Wishes, losses: list[float]) -> list[Wishes]:
        """Cut at the losses, and at the figures that a named option is doubted by."""
        named = (self.decide(replace(wishes, tolerated_loss_pct=loss)).option for loss in losses)
        doubts = [figure for one in named if one for figure in doubted_between(one)]
        return [replace(wishes, tolerated_loss_pct=loss) for loss in _starts([*losses, *doubts])]

    @cached_property
    def named(self) -> list[Cell]:
        """Every setting that some wishes lead to, starting with that of the config's."""
        options = (self.decide(wishes).option for wishes in [self.wishes, *self.regions])
        return list(dict.fromkeys(one.setting for one in options if one))


def doubted_between(option: Option) -> tuple[float, float, float]:
    """Return the ends of an option's validation loss, and its test loss, as a reader sees them."""
    _, low, high = option.valid_loss_pct
    return round(low, 1), round(high, 1), round(option.loss_pct.value, 1)


def _starts(cuts: Iterable[float]) -> list[float]:
    return sorted({0.0, *(cut for cut in cuts if 0 < cut < math.inf)})


class DecidedStudy(Study):
    """A finished study with its decisions, which say what settings the report is about."""

    @cached_property
    def choices(self) -> dict[Place, Choice]:
        """A `Choice` for each dataset and protocol that has a setting with a guarantee."""
        places = dict.fromkeys(setting.place for setting in self.shippable)
        return {place: Choice(self, place) for place in places}

    @cached_property
    def _decisions(self) -> list[Decision]:
        return [choice.decide(choice.wishes) for choice in self.choices.values()]

    @cached_property
    def shipped(self) -> list[Cell]:
        """The settings to ship under the config's wishes."""
        return [one.option.setting for one in self._decisions if one.option and one.verdict == SHIP]

    @property
    def has_proof(self) -> bool:
        return any(one.private and given.proven for one, given in self.guarantees.items())

    @cached_property
    def decides(self) -> bool:
        """Without a proven mechanism, a report decides only if a model without noise is shipped."""
        return self.has_proof or bool(self.shipped)

    @cached_property
    def noisiest(self) -> list[Cell]:
        """For each dataset and mechanism, the setting with the most recall at its least epsilon."""

        def order(one: Cell) -> tuple[float, ...]:
            return [*self.places].index(one.place), one.epsilon, -self.figure(one, "recall").value

        found: dict[tuple[Place, str], Cell] = {}
        for setting in sorted(self.shippable, key=order):
            if setting == setting.plain and setting.private:
                found.setdefault((setting.place, setting.mechanism), setting)
        return list(found.values())

    @cached_property
    def subjects(self) -> list[Cell]:
        """The settings that the questions are answered for."""
        if not self.decides:
            return self.noisiest
        return [setting for choice in self.choices.values() for setting in choice.named]

    def defaults_first(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Sort rows so that a figure starts with the settings that the report opens with."""
        defaults = [one.option.setting for one in self._decisions if one.option] or self.noisiest
        leading = pd.MultiIndex.from_frame(rows[SERIES]).isin([one.series for one in defaults])
        return pd.concat([rows[leading], rows[~leading]])
