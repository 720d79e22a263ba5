"""Measure the privacy that a mechanism gives a small, a median and a large profile."""

import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec import units
from noisyrec.data.split import Split
from noisyrec.privacy.audit import PROFILES, audit, background, profile_at
from noisyrec.steps.task import Task
from noisyrec.streams import Purpose, stream


def run(
    task: Task, *, split: str, mechanism: str, analytic: str | None, epsilon: float, trials: int
) -> None:
    rows = Split(Path(split)).part("train")
    others, catalogue = background(rows), len(np.unique(rows.indices))
    random = stream(Purpose.AUDIT, 0, epsilon)
    results = []
    for name, quantile in PROFILES.items():
        profile = profile_at(rows, quantile)
        found = audit(units.load(mechanism), epsilon, profile, others, trials, random)
        expected = units.load(analytic)(epsilon, len(profile), catalogue) if analytic else math.nan
        results.append(
            {"profile": name, "profile_size": len(profile), "analytic_epsilon": expected}
            | {"audited_epsilon": found.epsilon, "audited_epsilon_high": found.epsilon_high}
            | asdict(found)
        )
    pd.DataFrame(results).to_parquet(task.out / "audit.parquet")
