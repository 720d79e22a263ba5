"""Measure the privacy that a mechanism gives three profiles, and the worst case that is found."""

import logging
import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.data.matrix import lengths
from noisyrec.data.splits.split import Split
from noisyrec.loading import load
from noisyrec.pipeline.specs.privacy import Audit
from noisyrec.pipeline.steps.perturb import perturbation
from noisyrec.pipeline.steps.task import Task
from noisyrec.privacy.checks.audit import PROFILES, audit, user_at
from noisyrec.privacy.checks.worst_case import worst_case
from noisyrec.privacy.mechanisms.mechanism import Traits
from noisyrec.streams import stream

log = logging.getLogger(__name__)

AUDIT_STREAM = 5


def run(task: Task, spec: Audit) -> None:
    data, epsilon = Split(Path(spec.split)), spec.mechanism.privacy.epsilon
    rows, perturb = data.training_rows(), perturbation(data, spec.mechanism)
    analytic = Traits.of(load(spec.mechanism.code)).analytic
    catalogue, random = len(np.unique(rows.indices)), stream(AUDIT_STREAM, 0, epsilon)
    audits, results = [], []
    for name, quantile in PROFILES.items():
        user = user_at(rows, quantile)
        audits.append(found := audit(perturb, rows, user, spec.trials, random))
        if found.trials < spec.trials:
            log.warning(
                f"the {name} profile is audited with {found.trials:,} trials, not "
                f"{spec.trials:,}, since each has so many rows. Its bound holds, but is lower."
            )
        size = int(lengths(rows)[user])
        expected = analytic(epsilon, size, catalogue) if analytic else math.nan
        results.append(
            {"profile": name, "profile_size": size, "analytic_epsilon": expected}
            | {"audited_epsilon": found.epsilon, "audited_epsilon_high": found.epsilon_high}
            | asdict(found)
        )
    worst = worst_case(perturb, rows, audits, spec.trials, random)
    table = pd.DataFrame(results).assign(
        worst_audited_epsilon=worst.epsilon,
        worst_audit_limit=worst.limit,
        no_finite_epsilon=worst.unbounded,
    )
    table.to_parquet(task.out / "audit.parquet")
