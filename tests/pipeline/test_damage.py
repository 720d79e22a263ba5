"""Kills and damaged files, after which a rerun must end like an unbroken run."""

import errno
import os
import random
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch
from inprocess import plan, run
from samples import SHOP, orders

from noisyrec.errors import UserError, explain
from noisyrec.files import hash_of
from noisyrec.pipeline.cache import locking
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.recipes import read_recipe
from noisyrec.pipeline.cache.status import clean
from noisyrec.pipeline.plan.job import digest
from noisyrec.pipeline.runner.session import claim_folder

STUDY = SHOP | {
    "models": ["ENMF"],
    "epsilons": [1],
    "training": {"epochs": 4, "checkpoint_seconds": 0},
}


def watched_run(folder, at_each_change):
    """Calls `at_each_change` just before a file or a folder is made, synced, moved or deleted."""
    busy = threading.Lock()

    def watched(action):
        def call(*arguments, **options):
            if busy.acquire(blocking=False):
                at_each_change()
                busy.release()
            return action(*arguments, **options)

        return call

    folder.mkdir()
    orders().to_csv(folder / "orders.csv", index=False)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "fsync", "replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        return run(**STUDY)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    changes = []
    found = watched_run(tmp_path_factory.mktemp("unbroken") / "work", lambda: changes.append(None))
    found.changes = len(changes)
    return found


@pytest.fixture
def copy(unbroken, tmp_path):
    with chdir(shutil.copytree(unbroken.root, tmp_path / "work")):
        yield tmp_path / "work"


def test_a_rerun_after_any_of_20_random_kills_or_cuts_ends_like_the_unbroken_run(
    unbroken, tmp_path
):
    assert unbroken.changes > 100
    chance, changes, broken = random.Random(14), [], []
    moments = set(chance.sample(range(unbroken.changes), 10))

    def keep_what_a_kill_would_leave():
        if len(changes) in moments:
            broken.append(shutil.copytree(Path.cwd(), tmp_path / f"killed-{len(changes)}"))
        changes.append(None)

    watched_run(tmp_path / "watched", keep_what_a_kill_would_leave)
    made = [path for job in unbroken.plan.jobs()[:-1] for path in job.outputs if "/_cache/" in path]
    for number, path in enumerate(chance.sample(made, 10)):
        broken.append(shutil.copytree(unbroken.root, tmp_path / f"cut-{number}"))
        os.truncate(broken[-1] / path, chance.randrange((broken[-1] / path).stat().st_size - 1))
    assert len(broken) == 20
    # A training's files hold its timings, and its lists stand for it.
    exact = [path for path in made if not re.search("/train/|recipe.json", path)]
    for folder in broken:
        with chdir(folder):
            # The tables follow from the compared files, unless the kill has hit their own job.
            if list(Path("results/_cache").glob("aggregate/*/.partial-*")):
                assert run(**STUDY).table("summary").equals(unbroken.table("summary")), folder
            steps = run("evaluate", **STUDY).plan.jobs()[:-2]
            assert Freshness(steps).pending() == set(), folder
            assert [path for path in exact if hash_of(path) != hash_of(unbroken.root / path)] == []


def flip_a_bit(path):
    """The file keeps its size and its time."""
    file = Path(path)
    content, times = bytearray(file.read_bytes()), file.stat()
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    ("pattern", "rules"),
    [
        ("_cache/evaluate/*/per_user.parquet", ["evaluate", "aggregate"]),
        ("s/summary.parquet", ["aggregate"]),
    ],
)
def test_a_file_with_one_flipped_bit_is_made_again(copy, unbroken, pattern, rules):
    file = next(Path("results").glob(pattern))
    whole = file.read_bytes()
    flip_a_bit(file)
    again = run(**STUDY)
    assert [job.rule for job in again.ran] == rules
    assert file.read_bytes() == whole
    assert again.table("summary").equals(unbroken.table("summary"))


def test_a_changed_model_is_trained_again_once_a_job_is_to_read_it(copy, unbroken):
    flip_a_bit(unbroken.plan.jobs("train")[0].outputs[0])
    assert run(**STUDY).ran == []
    assert run("recommend", **STUDY, k=200).labels("train") == [
        unbroken.plan.jobs("train")[0].label
    ]


def test_a_job_refuses_an_input_that_changed_in_mid_run(copy, unbroken):
    for rule, name in [("recommend", "model.bin"), ("report", "summary.parquet")]:
        job = unbroken.plan.jobs(rule)[0]
        flip_a_bit(path := next(path for path in job.inputs if path.endswith(name)))
        with pytest.raises(UserError, match=f"{path} has changed since it was made. Run again"):
            run_job(job)


def test_an_empty_checkpoint_and_recipe_are_made_again(copy, unbroken):
    training = Path(unbroken.plan.jobs("train")[0].folder)
    checkpoint = training / f"checkpoint-{digest(read_recipe(training)['needs'])}.pt"
    for file in (checkpoint, training / "recipe.json"):
        file.write_bytes(b"")
    again = run("recommend", **STUDY)
    assert len(again.labels("train")) == 1
    assert again.stored("recommend", "recommendations.parquet").equals(
        unbroken.stored("recommend", "recommendations.parquet")
    )
    assert not checkpoint.exists()


def test_an_empty_provenance_stops_clean_until_a_run_has_mended_it(copy):
    Path("results/s/provenance.json").write_bytes(b"")
    with pytest.raises(UserError, match=r"provenance\.json is damaged\. Run that study again"):
        clean(dry_run=False)
    assert [job.rule for job in run(**STUDY).ran] == ["aggregate"]
    assert not [folder for folder in clean(dry_run=True) if folder.parent.name != "aggregate"]


def test_a_job_that_has_outlived_its_run_is_named_to_a_second_attempt_and_to_clean(
    copy, unbroken, caplog, monkeypatch
):
    def attempt():
        with locking.only_attempt(job):
            order.append("second")

    job, order, second = unbroken.plan.jobs("train")[0], [], threading.Thread(target=attempt)
    monkeypatch.setattr(locking, "SILENT_SECONDS", 0)
    with locking.only_attempt(job):
        with pytest.raises(UserError, match=rf"still at work here \(process {os.getpid()} on"):
            clean(dry_run=False)
        second.start()
        while second.is_alive() and not caplog.text:
            second.join(0.01)
        order.append("first")
    second.join()
    assert order == ["first", "second"]
    assert f"Waiting for process {os.getpid()} on" in caplog.text
    clean(dry_run=False)
    assert not list(Path("results/_cache/attempts").iterdir())


@pytest.fixture
def claiming(copy, monkeypatch):
    """Claims end with the test, and set no variable of this process."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(locking, "SILENT_SECONDS", 0)
    monkeypatch.setattr(locking, "_held", held := [])
    yield
    for file in held:
        file.close()


def test_of_several_starts_at_the_same_moment_one_gets_the_folder(claiming):
    def start(_):
        together.wait()
        try:
            return claim_folder(study, ())
        except UserError as error:
            return str(error)

    study, together = plan(**STUDY, k=5), threading.Barrier(6)
    with ThreadPoolExecutor(6) as pool:
        refusals = [one for one in pool.map(start, range(6)) if isinstance(one, str)]
    assert len(refusals) == 5
    assert all(f"another run here (process {os.getpid()} on" in one for one in refusals)


def test_two_studies_run_side_by_side_unless_one_writes_what_the_other_uses(claiming, unbroken):
    claim_folder(plan(**STUDY, study="first", k=5), ())
    with pytest.raises(UserError, match="needs the same files"):
        claim_folder(plan(**STUDY, study="same evaluations", k=5), ())
    other = plan(**STUDY, study="other", k=6)
    with pytest.raises(UserError, match="needs the same files"):
        claim_folder(other, [unbroken.plan.jobs("train")[0].folder])
    rules = {Path(folder).parent.name for folder in claim_folder(other, ())}
    assert rules == {"evaluate", "aggregate", "report"}


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_gets_one_line(allocate):
    with pytest.raises((MemoryError, RuntimeError)) as caught:
        allocate(2**55)
    assert explain(caught.value).startswith("it ran out of memory.")
    assert explain(RuntimeError("a bug")) is None


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_named(shop, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(UserError, match=r"_cache is on a file system without file locks \(flock"):
        claim_folder(plan(**SHOP, models=["Pop-B"]), ())
