"""How metrics, groups and figures are written for a reader, who is shown no code name."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from noisyrec.analysis.metrics.lengths import UNCUT
from noisyrec.analysis.results.keys import ALL, BUCKETED, HIGH, LOW, Group
from noisyrec.analysis.results.study import Study, of
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.data.groups import NA


class Heading(NamedTuple):
    """What a column is called, and how its figures are written."""

    label: str
    # A format spec, or the name of a column that holds one for each row.
    style: str = ""


METRICS = {
    "recall": Heading("Recall", ".4f"),
    "arp": Heading("ARP", ".4f"),
    "poplift": Heading("PopLift", ".4f"),
    "impacted_pct": Heading("Impacted (%)", ".2f"),
    "jaccard": Heading("Jaccard", ".4f"),
    "delta_recall_pct": Heading("ΔRecall (%)", ".2f"),
    "delta_arp_pct": Heading("ΔARP (%)", ".2f"),
    "delta_poplift_pct": Heading("ΔPopLift (%)", ".2f"),
    f"poplift_{LOW}": Heading("PopLift, niche", ".4f"),
    f"poplift_{HIGH}": Heading("PopLift, mainstream", ".4f"),
    "gap": Heading("Gap", ".4f"),
    "delta_mean_recall_pct": Heading("Change of mean recall (%)", ".1f"),
    "mean_poplift": Heading("Mean PopLift", ".2f"),
    "delta_mean_poplift": Heading("Change of mean PopLift", ".2f"),
    "mean_gap": Heading("Mean gap", ".2f"),
    "delta_mean_gap": Heading("Change of mean gap", ".2f"),
    "mrr": Heading("MRR", ".4f"),
    "mrr_1r": Heading("MRR per item (1R)", ".4f"),
    "ndcg": Heading("nDCG", ".4f"),
    "map": Heading("MAP", ".4f"),
    "hit_rate": Heading("Hit rate", ".4f"),
    "coverage": Heading("Coverage", ".4f"),
    "gini": Heading("Gini", ".4f"),
    "exposure_head": Heading("Head", ".4f"),
    "exposure_mid": Heading("Mid", ".4f"),
    "exposure_tail": Heading("Tail", ".4f"),
    "recall_new": Heading("Recall of new items", ".4f"),
    "recall_tail": Heading("Recall of tail items", ".4f"),
}
_NAMED_WITH_LENGTH = ("recall", "ndcg", "map")
_GROUPS = {
    Group(ALL): "all users",
    Group(LOW): "users with niche tastes",
    Group(HIGH): "users with mainstream tastes",
    Group.of("gender", "F"): "women",
    Group.of("gender", "M"): "men",
    Group.of("activity", "low"): "the least active users",
    Group.of("activity", "mid"): "moderately active users",
    Group.of("activity", "high"): "the most active users",
}


def metric_label(study: Study, key: str) -> str:
    """Return a metric's label, with the length of its lists where a reader would ask for it."""
    name, _, k = key.partition("@")
    label = _plain_label(study, name)
    if name in _NAMED_WITH_LENGTH or (len(study.lengths) > 1 and name not in UNCUT):
        # The length stands before a unit or a group.
        return re.sub(r"(?= \(%|, |$)", f"@{k or study.lengths[0]}", label, count=1)
    return label


def _plain_label(study: Study, name: str) -> str:
    """Return a metric's display name, or else its label. A user's own goes by its name."""
    if name in METRICS:
        return METRICS[name].label if study.display(name) == name else study.display(name)
    changed = name.removeprefix("delta_mean_")
    return study.display(name) if changed == name else f"Change of {_plain_label(study, changed)}"


def metric_style(study: Study, key: str) -> str:
    """Return a metric's format. A user's own gets the decimals that give its mean four digits."""
    plain = key.partition("@")[0]
    if plain in METRICS:
        return METRICS[plain].style
    largest = of(study.summary, plain.removeprefix("delta_mean_"))["value"].abs().max()
    return f".{max(0, 3 - math.floor(math.log10(largest))) if largest > 0 else 0}f"


def group_label(group: Group) -> str:
    """Name a group in a few words, for a table or a figure."""
    if group.across:
        across = "mean of the groups" if group.across == BUCKETED else "gap"
        return f"{group.attribute}: {across}"
    if group in _GROUPS:
        return _GROUPS[group].removeprefix("the ").removeprefix("users with ")
    return f"{group.attribute}: {'unknown' if group.member == NA else group.member}"


def people(group: Group) -> str:
    """Name a group's users, for a sentence."""
    return _GROUPS.get(group) or f"users with {group.attribute} {group.member}"


def epsilon_label(epsilon: float) -> str:
    return "no DP" if math.isinf(epsilon) else f"{epsilon:.12g}"


def privacy_label(mechanism: str, epsilon: float) -> str:
    return "no DP" if math.isinf(epsilon) else f"{mechanism}, ε = {epsilon:.12g}"


def with_ends(figure: Interval, style: str, unit: str = "") -> str:
    """Write a figure, with the ends of its interval if it has one."""
    value, low, high = (f"{number:{style.replace('.', 'z.')}}{unit}" for number in figure)
    return value if math.isnan(figure.low) else f"{value} (95%: {low} to {high})"


def judged(
    change: Interval, style: str, unit: str = "", rise: str = "a rise", fall: str = "a fall"
) -> str:
    """Write a difference, and say `rise` or `fall` if its interval excludes 0, or admit chance."""
    if change.excludes_zero:
        verdict = rise if change.value > 0 else fall
    else:
        verdict = "so no difference" if change == (0, 0, 0) else "which may be chance"
    return f"{with_ends(change, style, unit)}, {verdict}"


def gain_or_loss(change_pct: Interval) -> str:
    """Write a change of recall, and say whether it is a gain, a loss or perhaps chance."""
    return judged(change_pct, "+.1f", "%", "a gain", "a loss")


def gap_change(change: Interval) -> str:
    """Write a change of the gap in popularity bias, and say which way it goes."""
    return judged(change, "+.2f", rise="so it widens", fall="so it narrows")


def listed(words: Iterable[str]) -> str:
    """Join words as in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def opening(text: str) -> str:
    """Start a text with a capital, and leave its other letters as they are."""
    return text[:1].upper() + text[1:]
