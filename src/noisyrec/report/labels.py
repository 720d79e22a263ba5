"""How metrics and epsilons are written for a reader."""

import math
from dataclasses import dataclass

from noisyrec.evaluation.popularity import HIGH, LOW
from noisyrec.evaluation.summary import ALL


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
    )
}


def epsilon_label(epsilon: float) -> str:
    return "no DP" if math.isinf(epsilon) else f"{epsilon:.12g}"
