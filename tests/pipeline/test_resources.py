"""What jobs would ask a cluster for."""

import json
from pathlib import Path

from inprocess import plan
from samples import orders

from noisyrec.pipeline.plan.resources import demand, is_cheap


def demands(counts, **study):
    jobs = plan(**study).jobs()
    for job in jobs:
        if job.rule == "preprocess":
            Path(job.folder).mkdir(parents=True, exist_ok=True)
            keys = ("users", "items", "interactions", "test_users")
            Path(job.folder, "row_counts.json").write_text(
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


def test_costly_jobs_stay_out_of_bundles_before_any_data_is_read(folder):
    def bundled(dataset):
        study = plan(datasets=[dataset], protocols=["user-folds"], models=["II-B"])
        return {is_cheap(job, study) for job in study.jobs("recommend")}

    assert (bundled("ml-100k"), bundled("lastfm-360k")) == ({True}, {False})


def test_a_folder_of_parquet_parts_counts_as_all_of_them(folder):
    Path("parts").mkdir()
    orders().to_parquet("parts/0.parquet")
    study = plan(datasets=["shop"], sources={"shop": {"path": "parts"}}, models=["EASE"])
    [reading], [lists] = study.jobs("preprocess"), study.jobs("recommend")
    assert demand(reading, 1).mem_mb < 1000
    assert is_cheap(lists, study)
    with Path("parts/1.parquet").open("wb") as part:
        part.truncate(10**8)
    assert demand(reading, 1).mem_mb > 3000
    assert not is_cheap(lists, study)


def test_a_check_of_the_budget_asks_for_the_time_of_three_trainings(folder):
    study = {"datasets": ["ml-1m"], "models": ["EASE"], "epsilons": [1], "audit": {"trials": 10}}
    asked = demands(
        (138_000, 27_000, 10**7, 138_000), **study, mechanisms=["central-user"], memory_gb=99
    )
    training, replay = (
        next(one for label, one in asked.items() if label.startswith(rule) and "central" in label)
        for rule in ("train", "replay")
    )
    assert 2 < (replay.runtime - 5) / (training.runtime - 5) <= 3  # Less what any step takes.
    assert replay.mem_mb >= training.mem_mb
