"""What a change to a study trains again, and what it does not."""

import os
import re
import shutil
import signal
import subprocess

import pandas as pd
import pytest
from samples import orders
from workspace import Workspace, assert_same_results, copy_checkout, wait_until

RESULTS_ONLY = {"aggregate": ["small"], "exhibit": ["small"]}


@pytest.fixture
def space(finished, tmp_path):
    return finished.copy(tmp_path / "work")


def pending(space, **changes):
    """The rules that a run would start."""
    space.configure(**changes)
    words = [line.split() for line in space.snakemake("--dry-run").splitlines()]
    return {line[0] for line in words if len(line) == 2 and line[1].isdigit()} - {"all", "total"}


def test_a_run_prints_a_few_lines_and_ends_with_the_decision(finished):
    folder, lines = finished.folder / "results" / "small", finished.printed.splitlines()
    decision = (folder / "decision.txt").read_text().splitlines()
    assert lines[-len(decision) - 1 :] == [*decision, f"Report: {folder / 'report.html'}"]
    assert "11 of 11 jobs done" in finished.printed
    assert len(lines) < 25
    assert "rule train" not in finished.printed
    log = finished.folder / re.search(r"Log: (\S+)", finished.printed)[1]
    assert log.read_text().count("localrule train:") == 2
    # That of the training, with torch in it, and not of the process that waited for it.
    assert pd.read_table(finished.cached("train/*/benchmark.tsv")[0])["max_rss"].item() > 100


def test_a_second_run_does_nothing(space, tmp_path):
    """Nor after an edit to comments; and it mends what `status` reads."""
    space = Workspace(space.folder, copy_checkout(tmp_path / "checkout"))
    for file in (space.checkout / "src" / "noisyrec").rglob("*.py"):
        file.write_text(f"# A comment.\n{file.read_text()}")
    (space.folder / "results/small/.plan.json").write_text('{"study": "sm')
    [message] = space.noisyrec("status", succeeds=False).splitlines()
    assert message.endswith(".plan.json is damaged. Run that study again, which mends it.")
    output = space.snakemake()
    assert "Nothing to be done" in output
    assert output.splitlines()[-1] == f"Report: {space.folder}/results/small/report.html"
    assert "Study small" in space.noisyrec("status")


def test_a_series_of_changes_trains_only_what_is_new_and_ends_like_a_fresh_run(space, tmp_path):
    assert space.gather(epsilons=[1, 2])["train"] == ["ENMF_one-bit=2_seed=0"]
    assert space.gather(epsilons=["2e0", 1.0, 1]) == {}
    assert space.run(epsilons=[2]) == RESULTS_ONLY
    assert set(space.table("summary")["epsilon"]) == {float("inf"), 2}
    final = {"epsilons": [3], "models": ["MultVAE", "ENMF"]}
    assert space.gather(epsilons=[3])["train"] == ["ENMF_one-bit=3_seed=0"]
    assert space.gather(**final)["train"] == ["MultVAE_no-DP_seed=0", "MultVAE_one-bit=3_seed=0"]

    before = space.table("summary")
    narrow = space.gather(**final, hyperparameters={"ENMF": {"embedding_size": 4}})
    assert narrow["train"] == ["ENMF_no-DP_seed=0", "ENMF_one-bit=3_seed=0"]
    assert not space.table("summary").equals(before)
    assert space.run(**final) == RESULTS_ONLY
    assert space.table("summary").equals(before)

    assert space.run(**final, k=5).keys() == {"evaluate", "aggregate", "exhibit"}
    fresh = Workspace(tmp_path / "fresh")
    fresh.gather(**final, k=5)
    assert_same_results(space, fresh)


def test_adding_a_seed_trains_only_its_cells(space):
    assert space.gather(seeds=[1, 0])["train"] == ["ENMF_no-DP_seed=1", "ENMF_one-bit=1_seed=1"]
    lists = space.files("recommendations")
    assert not any(first.equals(second) for at, first in enumerate(lists) for second in lists[:at])


def test_settings_that_cannot_change_a_model_train_nothing(space):
    assert pending(space, hyperparameters={"ENMF": {"learning_rate": "1e-2"}}) == set()
    assert pending(space, k=200) == {"recommend", "evaluate", *RESULTS_ONLY}
    assert pending(space, training={"epochs": 4, "checkpoint_seconds": 1}) == {*RESULTS_ONLY}
    assert pending(space, report={"tolerated_loss_pct": 5}) == {*RESULTS_ONLY}
    assert "train" in pending(space, training={"epochs": 4, "patience": 1})
    assert "train" in pending(space, device="cuda")
    assert "preprocess" in pending(space, split_seed=1)


def test_two_studies_share_runs_and_clean_spares_both(space):
    first = space.table("summary")
    other = 'Ann\'s "second" study; $HOME'
    assert space.run(study=other, epsilons=[1, 2])["train"] == ["ENMF_one-bit=2_seed=0"]
    assert space.table("summary", "small").equals(first)
    assert "0 unused steps" in space.noisyrec("clean")

    shutil.rmtree(space.folder / "results" / other)
    assert "ENMF_one-bit=2" in space.noisyrec("clean", "--dry-run")
    assert len(space.cached("train/*")) == 3
    assert "in 6 unused steps" in space.noisyrec("clean")
    assert len(space.cached("train/*")) == 2
    assert space.run() == {}


def test_changed_data_is_never_served_from_the_cache(space):
    file, before = space.folder / "orders.csv", space.table("summary")
    assert pending(space) == set()
    times = file.stat()
    file.write_bytes(file.read_bytes().replace(b",5\n", b",1\n", 20))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))  # Same size, same time.
    assert len(space.gather()["train"]) == 2
    assert not space.table("summary").equals(before)

    orders().to_csv(space.folder / "moved.csv", index=False)
    moved = {"shop": {"path": "moved.csv", "min_user_interactions": 5}}
    assert space.run(sources=moved) == RESULTS_ONLY
    pd.testing.assert_frame_equal(space.table("summary"), before)


def test_changed_code_reruns_its_own_step_and_those_after(space, tmp_path):
    # Another copy of the package, as after reinstalling.
    space = Workspace(space.folder, copy_checkout(tmp_path / "checkout"))
    after = ["preprocess", "perturb", "train", "recommend", "evaluate", "aggregate", "exhibit"]
    assert pending(space) == set()
    for file, first in {
        "data/holdout.py": "preprocess",
        "privacy/one_bit.py": "perturb",
        "models/enmf.py": "train",
        "kernels/simd.py": "train",
        "evaluation/ranking.py": "recommend",
        "evaluation/popularity.py": "evaluate",
        "report/canvas.py": "exhibit",
        "report/published_data/muellner2024.csv": "exhibit",
        "models/lightgcn.py": None,
    }.items():
        path = space.checkout / "src" / "noisyrec" / file
        original = path.read_bytes()
        path.write_bytes(original + b"\nCHANGED = 1\n")
        assert pending(space) == set(after[after.index(first) :] if first else []), file
        path.write_bytes(original)
    assert pending(space) == set()


def test_times_branches_and_snakemakes_records_do_not_count(space, tmp_path):
    space = Workspace(space.folder, copy_checkout(tmp_path / "checkout"))

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=space.checkout, check=True)

    git("init", "--initial-branch=main")
    git("add", "*.py")
    git("commit", "--message=main")
    git("switch", "--create", "other")
    for file in ("src/noisyrec/models/enmf.py", "workflow/scripts/job.py"):
        (space.checkout / file).write_text("")
    git("commit", "--all", "--message=other")
    git("switch", "main")
    for file in [*space.cached("preprocess/*/*"), space.folder / "orders.csv"]:
        os.utime(file, (2e9, 1e9))
        file.touch()
    assert space.run() == {}
    shutil.rmtree(space.folder / ".snakemake")
    assert space.run() == {}


def test_a_deleted_file_is_made_again(space):
    lists = space.files("recommendations")[1]
    (space.folder / space.table("runs")["recommendations"][1]).unlink()
    shutil.rmtree(space.folder / "results" / "small" / "tables")
    cut = space.cached("evaluate/*/per_user.parquet")[0]
    whole = cut.read_bytes()
    cut.write_bytes(whole[:100])
    assert "train" not in space.run()
    assert space.files("recommendations")[1].equals(lists)
    assert cut.read_bytes() == whole
    assert (space.folder / "results" / "small" / "tables" / "table1_datasets.md").exists()


def test_a_deleted_model_reruns_nothing_until_it_is_needed_and_then_all_after_it(space):
    space.cached("train/*one-bit*/model.bin")[0].unlink()
    assert space.run() == {}
    run = ["ENMF_one-bit=1_seed=0"]
    space.cached("recommend/*one-bit*/valid_lists.parquet")[0].unlink()
    ran = space.gather()
    assert (ran.pop("train"), ran.pop("recommend"), ran.pop("evaluate")) == (run, run, run)
    assert ran == {"aggregate": ["small"]}


def test_no_target_leaves_stale_results(space):
    folder, before = space.folder / "results" / "small", space.table("summary")
    assert "aggregate" in space.run("--", "aggregate", epsilons=[])
    assert set(space.table("summary")["epsilon"]) == {float("inf")}
    assert not (folder / "report.html").exists()
    assert "Report:" not in space.printed
    # All of its inputs are there, and older, and Snakemake has no record of the change.
    shutil.rmtree(space.folder / ".snakemake")
    assert space.run("--", "results/small/summary.parquet") == {"aggregate": ["small"]}
    pd.testing.assert_frame_equal(space.table("summary"), before)
    assert space.run("--", "exhibit", epsilons=[]) == RESULTS_ONLY
    assert set(space.table("summary")["epsilon"]) == {float("inf")}


def test_ctrl_c_while_results_are_gathered_leaves_the_earlier_ones_whole(space):
    def stored():
        files = (space.folder / "results" / "small").rglob("[!.]*")
        return {file: file.read_bytes() for file in files if file.is_file()}

    before, steps = stored(), space.cached("evaluate/*")
    space.configure(k=5)
    with space.running() as run:
        wait_until(lambda: space.cached("aggregate/*/.partial-*"), run)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(300) != 0
    assert space.output().splitlines()[-2:] == [
        "Stopped. Finished jobs are kept: run the same command to go on.",
        "The results in results/small are still those of an earlier run.",
    ]
    assert "Traceback" not in space.output()
    assert "without a message" not in space.output()
    assert stored() == before
    space.noisyrec("clean")
    assert all(map(os.path.exists, steps))


def test_a_kill_while_the_scheduler_holds_its_lock_stops_the_run(space):
    # Snakemake says that a job is finished from within its lock.
    (space.folder / "Snakefile").write_text(
        f"""
import signal
from snakemake.logging import logger

def kill(record):
    if getattr(record, "event", None) == "job_finished":
        signal.raise_signal(signal.SIGTERM)
    return True

logger.addFilter(kill)

include: {str(space.checkout / "Snakefile")!r}
"""
    )
    space.configure(k=5)
    with space.running("--snakefile", space.folder / "Snakefile", "all") as run:
        assert run.wait(300) != 0
    assert "Stopped. Finished jobs are kept" in space.output()
    assert "Traceback" not in space.output()
