"""How metrics and epsilons are written for a reader."""

import math
from dataclasses import dataclass

from noisyrec.evaluation.keys import ALL, HIGH, LOW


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
        Measure("poplift", LOW, group=LOW),
        Measure("poplift", HIGH, group=HIGH),
        Measure("gap", "Gap"),
        Measure("delta_mean_recall_pct", "Change of mean Recall (%)", ".2f"),
        Measure("mrr", "MRR"),
        Measure("mrr_1r", "MRR, 1R"),
        Measure("ndcg", "nDCG"),
        Measure("map", "MAP"),
        Measure("coverage", "Coverage"),
        Measure("gini", "Gini"),
        Measure("exposure_head", "Head"),
        Measure("exposure_mid", "Mid"),
        Measure("exposure_tail", "Tail"),
    )
}


def epsilon_label(epsilon: float) -> str:
    return "no DP" if math.isinf(epsilon) else f"{epsilon:.12g}"
