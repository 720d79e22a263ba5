"""What each setting costs, and whom; and from that, the decision of each dataset and protocol."""

import math

import numpy as np
import pandas as pd

from noisyrec.analysis.decision import rule
from noisyrec.analysis.decision.rule import Option, Wishes
from noisyrec.analysis.results.cell import Cell, Place
from noisyrec.analysis.results.group import ALL, Group
from noisyrec.analysis.results.study import SPLIT, Study
from noisyrec.analysis.statistics.comparisons import Figures
from noisyrec.analysis.statistics.differences import Extremes, Interval


def decision_tables(study: Study) -> dict[str, pd.DataFrame]:
    options, decisions = [], []
    for place in study.places:
        best = reference(study, place)
        own = [
            _option(study, setting, best) for setting in study.shippable if setting.place == place
        ]
        found = rule.decide(own, Wishes.of(study.config))
        row = dict(zip(SPLIT, place, strict=True)) | {"reference": best.model}
        decisions.append(
            row | {"verdict": found.verdict} | (found.option.as_row() if found.option else {})
        )
        options += [option.as_row() for option in own]
    named = [name for name in rule.COLUMNS if name not in (*SPLIT, "objection")]
    return {
        "options": rule.as_table(options, rule.COLUMNS),
        "decision": rule.as_table(decisions, [*SPLIT, "verdict", *named]),
    }


def reference(study: Study, place: Place) -> Cell:
    """Return the best model without DP: on validation rows, unless none has a hit there."""
    models = [one for one in study.settings if one.place == place and one == one.baseline]

    def recalls(model: Cell) -> tuple[float, float]:
        valid = np.nan_to_num(study.figure(model, "valid_recall").value)
        return valid, 0 if valid else study.figure(model, "recall").value

    return max(models, key=recalls)


def _option(study: Study, setting: Cell, best: Cell) -> Option:
    guarantee, compare = (
        study.guarantee(setting),
        study.comparisons[setting.place].recall_change_pct,
    )
    on_validation, by_dp = valid_loss(study, setting, best), compare(setting, setting.baseline)
    # Without any noise, the whole cost of privacy is the change of model.
    by_group = by_dp if setting.private else compare(setting, best)
    payer = who_pays(study, setting.place, by_group)
    return Option(
        setting=setting,
        reference=best.model,
        # Rounded, so that settings of one level tie.
        user_epsilon=float(f"{guarantee.user_epsilon:.9g}"),
        max_tpr_at_1pct=guarantee.max_tpr_at_1pct,
        trusts_server=guarantee.trusts_server,
        objection=objection(study, setting, on_validation),
        valid_loss_pct=on_validation,
        loss_pct=_loss(compare(setting, best)),
        model_loss_pct=_loss(compare(setting.baseline, best)),
        dp_loss_pct=_loss(by_dp),
        who_pays=payer,
        who_pays_loss_pct=_loss(by_group, payer) if payer else Interval(),
    )


def _loss(changes: Figures, group: Group | None = None) -> Interval:
    return changes[group or Group(ALL)].interval.negated()


def valid_loss(study: Study, setting: Cell, best: Cell) -> Interval:
    own, most = (study.figure(one, "valid_recall") for one in (setting, best))
    if not (own.known and most.value > 0):
        return Interval()
    paired = _loss(
        study.comparisons[setting.place].recall_change_pct(setting, best, "valid_recall")
    )
    if paired.known:
        return paired
    # Those who validate are other people than the test users, and only their means are stored.
    return Interval(*(100 * end / most.value for end in most.minus(own)))


def objection(study: Study, setting: Cell, on_validation: Interval) -> str | None:
    guarantee = study.guarantee(setting)
    if math.isinf(guarantee.user_epsilon):
        return rule.NO_PROOF
    if not guarantee.delta_is_safe:
        return rule.LARGE_DELTA
    if not on_validation.known:
        return rule.NO_VALIDATION
    # The test rows choose nothing, but they can show that a lead on validation rows was luck.
    beats = (
        study.figure(setting, metric).value > study.popularity_recall(setting.place, metric)
        for metric in ("valid_recall", "recall")
    )
    return None if setting in study.personalised and all(beats) else rule.NOT_BETTER


def who_pays(study: Study, place: Place, changes: Figures) -> Group | None:
    """Return the group that loses most, of those that stand out from their kind beyond chance."""
    kinds = [figures for _, figures in study.comparisons[place].by_kind(changes)]
    extremes = (Extremes.of(figures, len(kinds)) for figures in kinds)
    # One that fares better than all users do pays less than a small or an unknown group.
    ceiling = min(changes[Group(ALL)].samples[0], 0)
    clear = {
        found.lowest: changes[found.lowest].samples[0] for found in extremes if found.beyond_chance
    }
    losing = [group for group, change in clear.items() if change < ceiling]
    return min(losing, key=clear.__getitem__, default=None)
