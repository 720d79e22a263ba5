"""What a change to a study runs again, and what a failed job leaves behind."""

import os
import resource
from contextlib import chdir, contextmanager
from pathlib import Path

import pandas as pd
import pytest
from inprocess import pending, plan, run
from samples import SHOP, orders

from noisyrec.errors import UserError, explain
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.cache.source_files import ROOT

STUDY = SHOP | {
    "models": ["ENMF"],
    "mechanisms": ["one-bit"],
    "epsilons": [1],
    "training": {"epochs": 4},
}
RULES = ["preprocess", "perturb", "train", "recommend", "evaluate", "aggregate", "report"]


def rules(found):
    return {job.rule for job in found.ran}


def trained(found):
    return [label.removeprefix("train shop holdout ") for label in found.labels("train")]


def changed_rules(before, after):
    """The rules of which `after` has a job that `before` has not."""
    return {job.rule for job in after.jobs() if job.name not in before.by_name}


def from_rule(first):
    return set(RULES[RULES.index(first) :] if first else [])


def test_a_series_of_changes_trains_only_what_is_new_and_ends_like_a_fresh_run(shop):
    def changed(until="evaluate", **changes):
        return run(until, **STUDY | changes)

    assert trained(changed()) == ["ENMF no-DP seed=0", "ENMF one-bit=1 seed=0"]
    assert trained(changed("aggregate", epsilons=[1, 2])) == ["ENMF one-bit=2 seed=0"]
    assert changed("aggregate", epsilons=["2e0", 1.0, 1]).ran == []
    fewer = changed("aggregate", epsilons=[2])
    assert rules(fewer) == {"aggregate"}
    assert set(fewer.table("summary")["epsilon"]) == {float("inf"), 2}
    assert pending(**STUDY | {"epsilons": [1, 2]}) == ["aggregate", "report"]
    final = {"epsilons": [2], "models": ["MultVAE", "ENMF"]}
    found = changed(**final)
    assert trained(found) == ["MultVAE no-DP seed=0", "MultVAE one-bit=2 seed=0"]

    narrow = changed(**final, hyperparameters={"ENMF": {"embedding_size": 4}})
    assert trained(narrow) == ["ENMF no-DP seed=0", "ENMF one-bit=2 seed=0"]
    assert narrow.mean("arp", -1) != found.mean("arp", -1)
    assert changed(**final).ran == []

    last = changed("aggregate", **final, k=5)
    assert rules(last) == {"evaluate", "aggregate"}
    Path("fresh").mkdir()
    with chdir("fresh"):
        orders().to_csv("orders.csv", index=False)
        fresh = changed("aggregate", **final, k=5)
    for name in ("summary", "per_seed", "per_user"):
        pd.testing.assert_frame_equal(last.table(name), fresh.table(name), check_exact=True)
    assert all(map(pd.DataFrame.equals, *(one.files("recommendations") for one in (last, fresh))))


def test_adding_a_seed_trains_only_its_cells_and_removing_one_trains_nothing(shop):
    run("train", **STUDY)
    found = run("evaluate", **STUDY, seeds=[1, 0])
    assert trained(found) == ["ENMF no-DP seed=1", "ENMF one-bit=1 seed=1"]
    assert pending(**STUDY, seeds=[1]) == ["aggregate", "report"]
    lists = found.each("recommend", "recommendations.parquet")
    assert not any(first.equals(second) for at, first in enumerate(lists) for second in lists[:at])


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ({"hyperparameters": {"ENMF": {"learning_rate": "1e-2"}}}, None),
        ({"training": {"epochs": 4, "checkpoint_seconds": 1}}, "aggregate"),
        ({"report": {"tolerated_loss_pct": 5}}, "aggregate"),
        ({"k": 200}, "recommend"),
        ({"training": {"epochs": 4, "patience": 1}}, "train"),
        ({"device": "cuda"}, "train"),
        ({"split_seed": 1}, "preprocess"),
    ],
)
def test_a_setting_reruns_the_first_step_that_it_can_change_and_those_after(shop, change, first):
    assert changed_rules(plan(**STUDY), plan(**STUDY | change)) == from_rule(first)


@pytest.mark.parametrize(
    ("file", "first"),
    [
        ("data/splits/at_random.py", "preprocess"),
        ("privacy/mechanisms/one_bit.py", "perturb"),
        ("models/neural/enmf.py", "train"),
        ("kernels/simd.py", "train"),
        ("models/ranking.py", "recommend"),
        ("analysis/metrics/popularity.py", "evaluate"),
        ("report/canvas.py", "report"),
        ("report/published_data/muellner2024.csv", "report"),
        ("models/neural/lightgcn.py", None),
    ],
)
def test_changed_code_reruns_its_own_step_and_those_after(shop, monkeypatch, file, first):
    before, read = plan(**STUDY), Path.read_bytes

    def edited(path):
        return read(path) + b"\nCHANGED = 1\n" if path == ROOT / file else read(path)

    assert (ROOT / file).is_file()
    monkeypatch.setattr(Path, "read_bytes", edited)
    assert changed_rules(before, plan(**STUDY)) == from_rule(first)


def test_changed_data_is_never_served_from_the_cache(shop):
    file, before = Path("orders.csv"), run("evaluate", **STUDY)
    times = file.stat()
    file.write_bytes(file.read_bytes().replace(b",5\n", b",1\n", 20))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))  # Same size, same time.
    found = run("evaluate", **STUDY)
    assert len(trained(found)) == 2
    assert found.mean("arp") != before.mean("arp")

    orders().to_csv("moved.csv", index=False)
    moved = {"shop": SHOP["sources"]["shop"] | {"path": "moved.csv"}}
    found = run("evaluate", **STUDY | {"sources": moved})
    assert (found.ran, found.mean("arp")) == ([], before.mean("arp"))


def test_data_edited_in_mid_run_is_not_stored_under_the_old_digest(shop):
    job = plan(**STUDY).jobs("preprocess")[0]
    with Path("orders.csv").open("a") as file:
        file.write("ann,tea,5\n")
    with pytest.raises(UserError, match="If you changed the file after this run started"):
        run_job(job)
    assert not list(shop.glob("results/_cache/preprocess/*/*"))


def test_a_nan_loss_leaves_no_output(shop):
    with pytest.raises(UserError, match="the loss became NaN in epoch"):
        run(**SHOP, models=["MultVAE"], hyperparameters={"MultVAE": {"learning_rate": 1e30}})
    assert not list(shop.glob("results/_cache/train/*/*"))


@contextmanager
def no_file_above_a_megabyte():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("checkpoint_seconds", [0, 100], ids=["in a checkpoint", "in the model"])
def test_a_full_disk_leaves_no_half_written_file(shop, checkpoint_seconds):
    big = SHOP | {
        "models": ["LightGCN"],
        "hyperparameters": {"LightGCN": {"embedding_size": 4096}},
        "training": {"epochs": 2, "checkpoint_seconds": checkpoint_seconds},
    }
    with pytest.raises((OSError, RuntimeError)) as raised, no_file_above_a_megabyte():
        run(**big)
    assert explain(raised.value).startswith("the disk is full")
    assert not list(shop.glob("results/_cache/train/*/*"))
    assert rules(run("recommend", **big)) == {"train", "recommend"}
