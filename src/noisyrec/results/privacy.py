"""What each setting guarantees, to whom, and what its check found."""

import math
from collections import defaultdict
from typing import Any

import pandas as pd

from noisyrec.privacy.setting import safe_delta
from noisyrec.results.stored import read, read_json
from noisyrec.specs.results import Aggregate, PrivacyRecord

KEYS = ["dataset", "protocol", "model", "mechanism", "epsilon"]
STATED = [*KEYS, "trust", "unit", "delta"]
COLUMNS = [*STATED, "guaranteed_epsilon", "worst_audited_epsilon", "no_finite_epsilon"]


def privacy_table(study: Aggregate) -> tuple[pd.DataFrame, list[str]]:
    """With the notices that belong to it."""
    trainings: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    for run in study.runs:
        trainings[tuple(getattr(run, key) for key in KEYS)] |= {fold.training for fold in run.folds}
    rows, notices = [], []
    for record in study.privacy:
        if record.trust == "local":
            found = _local(record)
        else:
            folders = sorted(trainings[tuple(getattr(record, key) for key in KEYS)])
            found, said = _central(record, [read_json(folder, "released") for folder in folders])
            notices += said
        rows.append([*(getattr(record, key) for key in STATED), *found])
    return pd.DataFrame(rows, columns=COLUMNS), notices


def _local(record: PrivacyRecord) -> tuple[float, float, bool]:
    guaranteed = record.epsilon if record.proven else math.inf
    if not record.check:
        return guaranteed, math.nan, False
    audit = read(record.check, "audit").iloc[0]
    return (
        guaranteed,
        audit["worst_audited_epsilon"],
        audit["no_finite_epsilon"] and not record.proven,
    )


def _central(
    record: PrivacyRecord, releases: list[dict[str, Any]]
) -> tuple[tuple[float, float, bool], list[str]]:
    """The accountant's epsilon rests on the stated sensitivities, which the replay check tests."""
    # What a run spent may have followed from its releases, so only its whole budget is proven.
    guaranteed, spent = record.epsilon, max(release["epsilon"] for release in releases)
    audited = read_json(record.check, "replay")["epsilon"] if record.check else math.nan
    said = [notice for release in releases for notice in release["notices"]]
    if audited > spent:
        cause = (
            "reads rows outside its budget" if math.isinf(audited) else "understates a sensitivity"
        )
        said.append(f"it {cause}, so it has no guarantee. See {record.check}/log.txt.")
        guaranteed = math.inf
    elif not (record.proven or record.check):
        said.append(
            "it has no guarantee until the replay check has run. Set `audit.trials` above 0."
        )
        guaranteed = math.inf
    place = f"{record.model} on {record.dataset}, under {record.mechanism}"
    notices = [f"{place} at epsilon {record.epsilon:g}: {text}" for text in said]
    if record.delta * (count := max(release["protected"] for release in releases)) > 1:
        units = "users" if record.unit == "user" else "rows"
        notices.append(
            f"On {record.dataset}, a delta of {record.delta:g} is above one over the {count:,} "
            f"training {units}, so {record.mechanism} would allow for a few of them to be "
            f"published whole. Set `delta` to {safe_delta(count):g} or less."
        )
    return (guaranteed, audited, math.isinf(audited)), notices
