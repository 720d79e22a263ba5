"""What jobs would ask a cluster for."""

import json
from pathlib import Path

from inprocess import plan

from noisyrec.plan.resources import demand


def demands(counts, **study):
    jobs = plan(**study).jobs()
    for job in jobs:
        if job.rule == "preprocess":
            Path(job.folder).mkdir(parents=True, exist_ok=True)
            keys = ("users", "items", "interactions", "test_users")
            Path(job.folder, "account.json").write_text(
                json.dumps(dict(zip(keys, counts, strict=True)))
            )
    return {job.label.split(" fold")[0]: demand(job, 1) for job in jobs}


def test_lastfm_360k_asks_for_more_than_it_was_measured_to_use_but_not_for_a_whole_node(folder):
    study = {"datasets": ["lastfm-360k"], "protocols": ["user-folds"], "models": ["II-B", "UU-B"]}
    asked = demands((359_347, 294_000, 17_500_000, 5_000), **study)
    for model, megabytes, minutes in (("II-B", 3500, 4), ("UU-B", 2900, 12)):
        lists = asked[f"recommend lastfm-360k user-folds {model} no-DP"]
        assert megabytes < lists.mem_mb < 4 * megabytes
        assert minutes < lists.runtime
    assert max(one.mem_mb for one in asked.values()) < 16_000


def test_only_training_by_epochs_asks_for_a_gpu(folder):
    study = {"datasets": ["ml-100k"], "models": ["ENMF", "EASE"], "device": "cuda"}
    asked = demands((942, 1447, 55_375, 942), **study)
    assert [label for label, one in asked.items() if one.gpu] == [
        "train ml-100k holdout ENMF no-DP seed=0"
    ]
