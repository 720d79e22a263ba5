"""Measure the privacy that a mechanism gives a small, a median and a large profile."""

import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.data.split import Split
from noisyrec.loading import load
from noisyrec.privacy.applying import Perturbation
from noisyrec.privacy.audit import PROFILES, audit, background, profile_at
from noisyrec.privacy.mechanism import Traits
from noisyrec.specs.privacy import Audit
from noisyrec.steps.task import Task
from noisyrec.streams import stream

AUDIT_STREAM = 5


def run(task: Task, spec: Audit) -> None:
    data, epsilon = Split(Path(spec.split)), spec.mechanism.privacy.epsilon
    rows, perturb = data.part("train"), Perturbation.on(data, spec.mechanism)
    analytic = Traits.of(load(spec.mechanism.code)).analytic
    others, catalogue = background(rows), len(np.unique(rows.indices))
    random = stream(AUDIT_STREAM, 0, epsilon)

    def mechanism(batch: csr_array, epsilon: float, random: np.random.Generator) -> csr_array:
        return perturb(batch, np.arange(batch.shape[0]) % rows.shape[0], random)

    results = []
    for name, quantile in PROFILES.items():
        profile = profile_at(rows, quantile)
        found = audit(mechanism, epsilon, profile, others, spec.trials, random)
        expected = analytic(epsilon, len(profile), catalogue) if analytic else math.nan
        results.append(
            {"profile": name, "profile_size": len(profile), "analytic_epsilon": expected}
            | {"audited_epsilon": found.epsilon, "audited_epsilon_high": found.epsilon_high}
            | asdict(found)
        )
    pd.DataFrame(results).to_parquet(task.out / "audit.parquet")
