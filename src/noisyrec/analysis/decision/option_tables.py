"""What each setting costs, and whom; and from that, the decision of each dataset and protocol."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from noisyrec.analysis.decision import rule
from noisyrec.analysis.decision.rule import Option, Wishes
from noisyrec.analysis.results.keys import ALL, Cell, Group, Place, cells_of
from noisyrec.analysis.results.study import SPLIT, Study
from noisyrec.analysis.statistics.differences import Extremes, Figures, Interval

# Nothing is decided on fewer test users than this, or if the 95% interval of the best model's
# validation recall reaches further from it than this share of its value.
MIN_TEST_USERS, MAX_MARGIN = 30, 1 / 3
# The test rows choose nothing, but they can show that a lead on the validation rows was luck.
_RECALLS = ("valid_recall", "recall")


def decision_tables(study: Study) -> dict[str, pd.DataFrame]:
    """Return the tables `options` and `decision`."""
    options, decisions = [], []
    for place in study.places:
        judge = Judge(study, place)
        own = [judge.option(setting) for setting in judge.settings]
        found = rule.decide(own, judge.wishes)
        row = dict(zip(SPLIT, place, strict=True)) | {"reference": judge.reference.model}
        decisions.append(
            row | {"verdict": found.verdict} | (found.option.as_row() if found.option else {})
        )
        options += [option.as_row() for option in own]
    named = [name for name in rule.COLUMNS if name not in (*SPLIT, "objection")]
    return {
        "options": rule.as_table(options, rule.COLUMNS),
        "decision": rule.as_table(decisions, [*SPLIT, "verdict", *named]),
    }


class Judge:
    """Measures the settings of one dataset and protocol against its best model without DP."""

    def __init__(self, study: Study, place: Place) -> None:
        self.study, self.place, self.wishes = study, place, Wishes.of(study.config)
        self.settings = [one for one in study.shippable if one.place == place]
        self.sizes = study.sizes[place]
        self.goal: float | None = study.config["report"].get("max_popularity_gap")

    @cached_property
    def reference(self) -> Cell:
        """The best model without DP: on the validation rows, unless none has a hit there."""

        def recalls(model: Cell) -> tuple[float, float]:
            valid = np.nan_to_num(self.study.figure(model, "valid_recall").value)
            return valid, 0 if valid else self.study.figure(model, "recall").value

        own = (one for one in self.study.settings if one.place == self.place)
        return max((one for one in own if one == one.baseline), key=recalls)

    @cached_property
    def lack_of_data(self) -> str | None:
        """Why the data is too little to compare settings on, if it is."""
        tested = self.sizes["test_users"]
        if tested < MIN_TEST_USERS:
            return f"it has {tested} test users, and a decision needs at least {MIN_TEST_USERS}"
        recall = self.study.figure(self.reference, "valid_recall")
        if not recall.value > 0:
            return "no model finds any item of the validation rows"
        if recall.high - recall.value > MAX_MARGIN * recall.value:
            return (
                f"with {tested:,} test users, even the best model's validation recall is known "
                f"only to lie between {recall.low:.4f} and {recall.high:.4f}"
            )
        return None

    def option(self, setting: Cell) -> Option:
        """Return a setting with its risk, its losses and any objection to it."""
        guarantee = self.study.guarantee(setting)
        compare = self.study.comparisons[self.place].recall_change_pct
        by_dp, in_all = compare(setting, setting.baseline), compare(setting, self.reference)
        # Without any noise, the whole cost of privacy is the change of model.
        by_group = by_dp if setting.private else in_all
        payer = self._who_pays(by_group)
        return Option(
            setting=setting,
            reference=self.reference.model,
            # Rounded, so that settings of one level tie.
            user_epsilon=float(f"{guarantee.user_epsilon:.9g}"),
            max_tpr_at_1pct=guarantee.max_tpr_at_1pct,
            trusts_server=guarantee.trusts_server,
            objection=self.objection(setting),
            valid_loss_pct=self.valid_loss(setting),
            loss_pct=_loss(in_all),
            model_loss_pct=_loss(compare(setting.baseline, self.reference)),
            dp_loss_pct=_loss(by_dp),
            who_pays=payer,
            who_pays_loss_pct=_loss(by_group, payer) if payer else Interval(),
            releasable=setting in self._releasable,
        )

    def valid_loss(self, setting: Cell, base: Cell | None = None) -> Interval:
        """Return the percent of the validation recall of `base`, or the reference, that is lost."""
        base = base or self.reference
        own, most = (self.study.figure(one, "valid_recall") for one in (setting, base))
        if not (own.known and most.value > 0):
            return Interval()
        changes = self.study.comparisons[self.place].recall_change_pct
        if (paired := _loss(changes(setting, base, "valid_recall"))).known:
            return paired
        # Those who validate are other people than the test users, and only their means are stored.
        # A recall of 0 or 1 has no interval, so the other one alone gives that of the loss.
        own, most = (Interval(*[x.value] * 3) if x.value in (0, 1) else x for x in (own, most))
        return Interval(*(100 * end / most.value for end in most.minus(own)))

    def gap(self, setting: Cell) -> float:
        """Return the gap in popularity bias that a goal is judged by: on validation rows if any."""
        valid = self.study.figure(setting, "valid_gap")
        return (valid if valid.known else self.study.figure(setting, "mean_gap")).value

    def objection(self, setting: Cell) -> str | None:
        """Return why a setting is never shipped, whatever loss and epsilon a reader allows."""
        guarantee = self.study.guarantee(setting)
        if math.isinf(guarantee.user_epsilon):
            return rule.NO_PROOF
        if not guarantee.delta_is_safe:
            return rule.LARGE_DELTA
        if self.lack_of_data or not self.study.figure(setting, "valid_recall").known:
            return rule.UNJUDGED
        if setting != setting.plain and self._meets_goal(setting.plain):
            return rule.NEEDLESS_RERANKING
        if not self._beats_popularity(setting):
            return rule.NOT_BETTER
        if guarantee.user_epsilon and self.best_free and not self._beats(setting, self.best_free):
            return rule.NOT_BETTER_THAN_FREE.format(self.study.display(self.best_free.model))
        return None if self._meets_goal(setting) else rule.MISSES_GOAL

    def _meets_goal(self, setting: Cell) -> bool:
        return self.goal is None or self.gap(setting) <= self.goal

    def _beats_popularity(self, setting: Cell) -> bool:
        # One list for everyone may be the popular items in a lucky order, so it must lead clearly.
        end = "value" if setting in self.study.personalised else "low"
        figure, floor = self.study.figure, self.study.popularity_recall
        return all(getattr(figure(setting, one), end) > floor(self.place, one) for one in _RECALLS)

    def _beats(self, setting: Cell, other: Cell) -> bool:
        figure = self.study.figure
        return all(figure(setting, one).value > figure(other, one).value for one in _RECALLS)

    @cached_property
    def best_free(self) -> Cell | None:
        """The best setting that spends no budget and could be shipped."""
        free = (one for one in self.settings if not self.study.guarantee(one).user_epsilon)
        return max(
            (one for one in free if not self.objection(one)),
            key=lambda one: self.study.figure(one, "valid_recall").value,
            default=None,
        )

    @cached_property
    def _releasable(self) -> set[Cell]:
        """A release has a ranker, protects a whole user by a proof, and does not re-rank."""
        rows = self.study.privacy
        settings = cells_of(rows[rows["releasable_model"] & (rows["unit"] == "user")])
        return {one for one in settings if self.study.guarantee(one).proven}

    def _who_pays(self, changes: Figures) -> Group | None:
        """Return the group that loses most, of those that stand out from their kind."""
        kinds = [figures for _, figures in self.study.comparisons[self.place].by_kind(changes)]
        extremes = (Extremes.of(figures, len(kinds)) for figures in kinds)
        # One that fares better than all users do pays less than a small or an unknown group.
        ceiling = min(changes[Group(ALL)].samples[0], 0)
        clear = {
            one.lowest: changes[one.lowest].samples[0] for one in extremes if one.beyond_chance
        }
        losing = [group for group, change in clear.items() if change < ceiling]
        return min(losing, key=clear.__getitem__, default=None)


def _loss(changes: Figures, group: Group | None = None) -> Interval:
    return changes[group or Group(ALL)].interval.negated()
