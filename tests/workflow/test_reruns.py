"""Snakemake runs what the cache says is to run. test_cache.py has what that is."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import chdir
from pathlib import Path

import inprocess
import pandas as pd
import pytest
from workspace import Workspace, copy_checkout, wait_until

from noisyrec.pipeline.cache.freshness import Freshness

pytestmark = pytest.mark.slow

RESULTS_ONLY = {"aggregate": ["small"], "report": ["small"]}


@pytest.fixture
def space(finished, tmp_path):
    return finished.copy(tmp_path / "work")


@pytest.fixture
def clone(space):
    """In another place, without Snakemake's records, and with files dated at random around now."""
    shutil.rmtree(space.folder / ".snakemake")
    chance = random.Random(0)
    for path in sorted(space.folder.rglob("*")):
        os.utime(path, (time.time() + chance.uniform(-1e6, 1e6),) * 2)
    os.utime(space.cached("preprocess/*/split.parquet")[0], (time.time() + 1e6,) * 2)
    return space


def test_a_run_prints_a_few_lines_and_ends_with_the_decision(finished):
    folder, lines = finished.folder / "results" / "small", finished.printed.splitlines()
    decision = (folder / "decision.txt").read_text().splitlines()
    assert decision[0] in lines
    assert lines[-1] == f"Report: {folder / 'report.html'}"
    assert "11 of 11 jobs done" in finished.printed
    assert len(lines) - len(decision) < 15
    assert "rule train" not in finished.printed
    log = finished.folder / re.search(r"Log: (\S+)", finished.printed)[1]
    assert log.read_text().count("localrule train:") == 2
    # That of the training, and not of the process that waited for it.
    training = finished.cached("train/*")[0]
    used = json.loads((training / "recipe.json").read_text())["usage"]["megabytes"]
    assert pd.read_table(training / "benchmark.tsv")["max_rss"].item() == used > 50


def test_a_second_run_does_nothing_even_in_a_clone(clone, tmp_path):
    """Not after reinstalling, an edit to comments, a change of branch or a deleted model either."""
    space = Workspace(clone.folder, copy_checkout(tmp_path / "checkout"))

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=space.checkout, check=True)

    for file in (space.checkout / "src" / "noisyrec").rglob("*.py"):
        file.write_text(f"# A comment.\n{file.read_text()}")
    git("init", "--initial-branch=main")
    git("add", "*.py")
    git("commit", "--message=main")
    git("switch", "--create", "other")
    for file in ("src/noisyrec/models/linear/ease.py", "workflow/scripts/job.py"):
        (space.checkout / file).write_text("")
    git("commit", "--all", "--message=other")
    git("switch", "main")
    for file in [*space.cached("preprocess/*/*"), space.folder / "orders.csv"]:
        file.touch()
    space.cached("train/*one-bit*/model.bin")[0].unlink()
    (space.folder / "results/small/.plan.json").write_text('{"study": "sm')
    [message] = space.noisyrec("status", succeeds=False).splitlines()
    assert message.endswith(".plan.json is damaged. Run that study again, which mends it.")

    assert space.run() == {}
    assert "Nothing to be done" in space.printed
    assert space.printed.splitlines()[-1] == f"Report: {space.folder}/results/small/report.html"
    assert "Study small" in space.noisyrec("status")


def test_a_clone_runs_only_the_jobs_of_an_added_epsilon_and_clean_spares_both_studies(clone):
    space, first = clone, clone.table("summary")
    other = 'Ann\'s "second" study; $HOME'
    ran, added = space.run(study=other, epsilons=[1, 2]), ["EASE_one-bit=2_seed=0"]
    assert {rule: names for rule, names in ran.items() if rule not in RESULTS_ONLY} == {
        "perturb": ["one-bit=2_seed=0"],
        "train": added,
        "recommend": added,
        "evaluate": added,
    }
    assert space.table("summary", "small").equals(first)
    assert "0 unused steps" in space.noisyrec("clean")

    shutil.rmtree(space.folder / "results" / other)
    assert "EASE_one-bit=2" in space.noisyrec("clean", "--dry-run")
    assert len(space.cached("train/*")) == 3
    assert "in 6 unused steps" in space.noisyrec("clean")
    assert len(space.cached("train/*")) == 2
    assert space.run_without_snakemake("report").ran == []


def test_damage_is_mended_as_a_dry_run_foresees_without_writing(space):
    def files():
        stats = {path: path.stat() for path in (space.folder / "results").rglob("*")}
        return {path: (stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}

    lists = space.files("recommendations")[0]
    (space.folder / space.table("runs")["recommendations"][0]).unlink()
    shutil.rmtree(space.folder / "results" / "small" / "tables")
    cut = space.cached("evaluate/*no-DP*/per_user.parquet")[0]
    whole = cut.read_bytes()
    cut.write_bytes(whole[:100])
    changed = space.cached("evaluate/*one-bit*/per_user.parquet")[0]
    changed.write_bytes(changed.read_bytes()[::-1])
    space.cached("train/*one-bit*/model.bin")[0].unlink()
    space.cached("recommend/*one-bit*/valid_lists.parquet")[0].unlink()
    untouched, foreseen = files(), space.snakemake("--dry-run")
    assert files() == untouched
    ran = space.run()
    counts = {rule: str(len(names)) for rule, names in ran.items()} | {"all": "1", "total": "8"}
    assert dict(re.findall(r"(?m)^(\w+) +(\d+)$", foreseen)) == counts
    assert f"{changed.relative_to(space.folder)} has changed since it was made" in space.printed
    assert ran["train"] == ["EASE_one-bit=1_seed=0"]
    assert "EASE_one-bit=1_seed=0" in {*ran["recommend"]} & {*ran["evaluate"]}
    assert ran.keys() == {"train", "recommend", "evaluate", *RESULTS_ONLY}
    assert space.files("recommendations")[0].equals(lists)
    assert cut.read_bytes() == whole
    assert (space.folder / "results" / "small" / "tables" / "table1_datasets.md").exists()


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
    space.configure(epsilons=[])
    assert re.search(r"(?m)^aggregate +1$", space.snakemake("--dry-run", "--", "report"))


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
    assert "killed" not in space.output()
    assert stored() == before
    space.noisyrec("clean")
    assert all(map(os.path.exists, steps))
    # Snakemake would gather them again in any case, and the report has to follow.
    space.configure()
    with chdir(space.folder):
        pending = Freshness(inprocess.plan(**space.config).jobs()).pending()
    assert {Path(folder).parent.name for folder in pending} == {*RESULTS_ONLY}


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


def test_a_table_or_a_figure_can_be_the_target(space):
    table, figures = "results/small/tables/table1_datasets.md", "results/small/figures"
    before = (space.folder / table).read_text()
    wish = {"report": {"tolerated_loss_pct": 5}}
    assert space.run("--", table, figures, **wish) == RESULTS_ONLY
    assert (space.folder / table).read_text() == before
    assert (space.folder / figures / "figure1_recall.png").exists()
    assert "Report:" in space.printed
    misspelt = ["--latency-wait", "0", "--", table.replace("datasets", "dataset")]
    output = space.snakemake(*misspelt, succeeds=False)
    assert output.splitlines()[-1].endswith("Did you mean 'table1_datasets.md'?")
    assert space.run_without_snakemake("report", **wish).ran == []


def test_a_study_that_ran_under_a_profile_is_up_to_date_without_it(space):
    profile = ["--profile", "profiles/gpu", "--config", "memory_gb=64"]
    assert space.run(*profile, "--until", "aggregate") == {"aggregate": ["small"]}
    status = space.noisyrec("status", "--configfile", space.folder / "study.yaml")
    assert re.search(r"aggregate +1 +0 +0 +0", status)
