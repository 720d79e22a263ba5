"""How metrics, groups and figures are written for a reader, who is shown no code name."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from noisyrec.analysis.metrics.lengths import UNCUT
from noisyrec.analysis.results.group import ALL, BUCKETED, HIGH, LOW, Group
from noisyrec.analysis.results.study import Study, of
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.data.groups import NA


@dataclass(frozen=True)
class Measure:
    metric: str
    label: str
    style: str = ".4f"
    group: str = ALL

    @property
    def key(self) -> str:
        return self.metric if self.group == ALL else f"{self.metric}_{self.group}"


MEASURES = {
    measure.key: measure
    for measure in (
        Measure("recall", "Recall"),
        Measure("arp", "ARP"),
        Measure("poplift", "PopLift"),
        Measure("impacted_pct", "Impacted (%)", ".2f"),
        Measure("jaccard", "Jaccard"),
        Measure("delta_recall_pct", "ΔRecall (%)", ".2f"),
        Measure("delta_arp_pct", "ΔARP (%)", ".2f"),
        Measure("delta_poplift_pct", "ΔPopLift (%)", ".2f"),
        Measure("poplift", "PopLift, niche", group=LOW),
        Measure("poplift", "PopLift, mainstream", group=HIGH),
        Measure("gap", "Gap"),
        Measure("delta_mean_recall_pct", "Change of mean recall (%)", ".1f"),
        Measure("mean_poplift", "Mean PopLift", ".2f"),
        Measure("delta_mean_poplift", "Change of mean PopLift", ".2f"),
        Measure("mean_gap", "Mean gap", ".2f"),
        Measure("delta_mean_gap", "Change of mean gap", ".2f"),
        Measure("mrr", "MRR"),
        Measure("mrr_1r", "MRR per item (1R)"),
        Measure("ndcg", "nDCG"),
        Measure("map", "MAP"),
        Measure("hit_rate", "Hit rate"),
        Measure("coverage", "Coverage"),
        Measure("gini", "Gini"),
        Measure("exposure_head", "Head"),
        Measure("exposure_mid", "Mid"),
        Measure("exposure_tail", "Tail"),
        Measure("recall_new", "Recall of new items"),
        Measure("recall_tail", "Recall of tail items"),
    )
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


def measure(key: str, display: Callable[[str], str] = str) -> Measure:
    """Return how a metric is written. A user's own goes by its name, as `display` gives it."""
    if key in MEASURES:
        return MEASURES[key] if display(key) == key else replace(MEASURES[key], label=display(key))
    plain, _, k = key.partition("@")
    if k:
        own = measure(plain, display)
        return replace(own, metric=f"{own.metric}@{k}", label=_at_length(own.label, k))
    name = key.removeprefix("delta_mean_")
    label = display(key) if name == key else f"Change of {measure(name, display).label}"
    return Measure(key, label, ".4g")


def metric_label(study: Study, key: str) -> str:
    """Return a metric's label, with the length of its lists where a reader would ask for it."""
    label = measure(key, study.display).label
    several = len(study.lengths) > 1 and "@" not in key and key not in UNCUT
    return _at_length(label, study.lengths[0]) if several or key in _NAMED_WITH_LENGTH else label


def metric_style(study: Study, key: str) -> str:
    """Return a metric's format. A user's own gets the decimals that give its mean four digits."""
    plain = key.partition("@")[0]
    if plain in MEASURES:
        return MEASURES[plain].style
    largest = of(study.summary, plain.removeprefix("delta_mean_"))["value"].abs().max()
    return f".{max(0, 3 - math.floor(math.log10(largest))) if largest > 0 else 0}f"


def _at_length(label: str, k: int | str) -> str:
    words, bracket, unit = label.partition(" (%")
    return f"{words}@{k}{bracket}{unit}"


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
    value, low, high = (f"{number:{style.replace('.', 'z.')}}{unit}" for number in figure)
    return value if math.isnan(figure.low) else f"{value} (95%: {low} to {high})"


def verdict(difference: Interval, rise: str, fall: str) -> str:
    """Say `rise` or `fall` where the interval of a difference excludes 0, or else admit chance."""
    if difference.excludes_zero:
        return rise if difference.value > 0 else fall
    return "so no difference" if difference == (0, 0, 0) else "which may be chance"


def gap_verdict(gap: Interval, beyond_chance: bool) -> str:
    if beyond_chance:
        return "which is beyond chance"
    if gap.excludes_zero:
        return "but a gap between the extremes of several figures can be that large by chance"
    return verdict(gap, "", "")


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def opening(text: str) -> str:
    """Start a text with a capital, and leave its other letters as they are."""
    return text[:1].upper() + text[1:]
