"""What a cluster can do to a run, with stand-ins for SLURM's programs."""

import os
import re
import shutil
import signal

import pytest
from samples import ROOT
from stand_ins import StandIns
from workspace import wait_until

pytestmark = pytest.mark.slow

ON_SLURM = (
    "--profile profiles/slurm --retries 0 --slurm-init-seconds-before-status-checks 1 "
    "--seconds-between-status-checks 1"
).split()
REFUSAL = (
    "sbatch: error: {}\nsbatch: error: Batch job submission failed: Job violates accounting/QOS "
    "policy (job submit limit, user's size and/or time limits)"
)
BUNDLED = "perturb shop holdout one-bit=2 seed=0 failed: "


@pytest.fixture
def slurm(tmp_path):
    return StandIns(tmp_path / "bin")


@pytest.fixture
def space(finished, slurm, tmp_path):
    """Its first submission is a bundle."""
    space = finished.copy(tmp_path / "work")
    space.configure(epsilons=[1, 2, 3])
    space.skip_pauses()
    space.environment["PATH"] = str(slurm.folder)
    return space


def test_a_refusal_of_a_bundle_or_a_job_is_given_in_slurms_words(space, slurm):
    shutil.rmtree(space.cached("train/*no-DP*")[0])
    slurm.set(refusal=REFUSAL.format("QOSMaxWallDurationPerJobLimit"))
    (slurm.folder / "sacct").unlink()
    output = space.snakemake(*ON_SLURM, succeeds=False)
    for job in (BUNDLED, "train shop holdout EASE no-DP failed: "):
        assert re.search(f"{job}.*QOSMaxWallDurationPerJobLimit", output)
    assert "Traceback" not in output
    assert "QOSMaxWallDurationPerJobLimit" in space.noisyrec("status")


def test_a_wrong_account_fails_a_bundle(space):
    output = space.snakemake(*ON_SLURM, "--default-resources", "slurm_account=lba", succeeds=False)
    assert re.search(f"{BUNDLED}.*account lba appears to be invalid.*lab", output)


def test_a_cancelled_job_fails_with_its_cause_even_after_an_outage(space, slurm):
    slurm.set(state="CANCELLED by 1000", outage=2)
    output = space.snakemake(*ON_SLURM, succeeds=False)
    assert f"{BUNDLED}SLURM job 1 ended as CANCELLED by 1000." in output
    assert output.count("SLURM does not answer") == 1


def test_a_time_out_is_named_and_no_retry_asks_for_more_than_the_limit(space, slurm):
    slurm.set(state="TIMEOUT")
    (slurm.folder / "sacct").write_text("#!/bin/sh\necho accounting is disabled >&2; exit 1")
    limit = ["--retries", "2", "--resources", "max_runtime=15"]
    output = space.snakemake(*ON_SLURM, *limit, succeeds=False)
    assert f"{BUNDLED}SLURM job 3 ended as TIMEOUT. It ran out of time" in output
    assert [re.search(r" -t (\d+)", call)[1] for call in slurm.submitted()] == ["6", "12", "15"]


def test_a_cluster_that_forgets_its_jobs_too_soon_is_refused(space, slurm):
    (slurm.folder / "sacct").unlink()
    slurm.set(min_job_age=10)
    output = space.snakemake(*ON_SLURM, succeeds=False)
    assert "Have MinJobAge set to 200 or more." in output
    assert "Traceback" not in output
    assert not slurm.submitted()


def test_nothing_starts_or_is_cleaned_while_a_killed_runs_jobs_are_queued(space, slurm):
    with space.running(*ON_SLURM) as run:
        wait_until(slurm.submitted, run)
    name = re.search(r"--job-name (\S+)", slurm.submitted()[0])[1]
    refusal = f"still has 1 job on SLURM. Wait for the queue to empty, or `scancel --name {name}`"
    assert refusal in space.snakemake(*ON_SLURM, succeeds=False)
    assert refusal in space.noisyrec("clean", succeeds=False)
    assert len(slurm.submitted()) == 1
    slurm.set(state="CANCELLED")
    assert "Freed" in space.noisyrec("clean")


def test_past_a_limit_on_submitted_jobs_the_run_waits_and_spends_no_attempt(space, slurm):
    slurm.set(refusal=REFUSAL.format("QOSMaxSubmitJobPerUserLimit"), state="FAILED")
    # As if started within a job, where the plugin drops SLURM's variables.
    space.environment["SLURM_JOB_ID"] = "7"
    with space.running(*ON_SLURM) as run:
        wait_until(lambda: len(slurm.lines("calls")) >= 3, run)
        slurm.set(refusal="")
        assert run.wait(300) != 0
    assert space.output().count("SLURM takes no more jobs for now, so the run waits") == 1
    assert f"{BUNDLED}SLURM job 1 ended as FAILED." in space.output()
    assert set(slurm.lines("calls")) == {space.environment["SLURM_CONF"]}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "kill"])
def test_a_run_that_waits_to_submit_can_be_stopped(space, slurm, stop):
    slurm.set(refusal=REFUSAL.format("AssocMaxSubmitJobLimit"))
    with space.running(*ON_SLURM) as run:
        wait_until(lambda: "so the run waits" in space.output(), run)
        os.kill(run.pid, stop)
        assert run.wait(300) != 0
    assert "Stopped. Finished jobs are kept" in space.output()
    assert "Traceback" not in space.output()
    assert "failed" not in space.noisyrec("status").split("failed", 1)[1]


def test_a_preempted_job_is_submitted_again_and_a_forgotten_one_fails(space, slurm):
    slurm.set(**{"state-1": "PREEMPTED", "state": ""})
    output = space.snakemake(*ON_SLURM, succeeds=False)
    assert "SLURM job 1 was preempted, and is submitted again." in output
    assert f"{BUNDLED}SLURM job 2 has left the queue" in output
    first, second = slurm.submitted()
    assert first.partition("--wrap")[0] == second.partition("--wrap")[0]


def test_only_a_job_that_asks_for_a_gpu_goes_to_the_gpu_partition(space, slurm, tmp_path):
    profile = shutil.copytree(ROOT / "profiles" / "slurm", tmp_path / "profiles" / "slurm")
    text = (profile / "config.yaml").read_text()
    example = "# slurm-partition-config: /full/path/of"
    assert example in text
    (profile / "config.yaml").write_text(
        text.replace(example, f"slurm-partition-config: {tmp_path}")
    )
    space.configure(models=["ENMF", "Pop-B"], epsilons=[2, 3], device="cuda")
    # Nor does a job count as forgotten while only the queue knows it.
    slurm.set(state="FAILED", lagging="")
    output = space.snakemake("--profile", profile, *ON_SLURM[2:], succeeds=False)
    places = {
        (
            re.search("ENMF|Pop-B|perturb", call)[0],
            re.search(r" -p (\w+)", call)[1],
            "--gpus" in call,
        )
        for call in slurm.submitted()
    }
    assert places == {("ENMF", "gpu", True), ("Pop-B", "cpu", False), ("perturb", "cpu", False)}
    assert "ended as FAILED" in output
    assert "Auto-selected" not in output


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--slurm-array-jobs", "train"], "Remove --slurm-array-jobs"),
        (["--default-resources", "clusters=north"], "Remove the resource clusters"),
    ],
)
def test_job_arrays_and_other_clusters_are_refused_by_name(space, slurm, more, message):
    # A thread of the SLURM plugin prints a line of its own, before or after the refusal.
    printed = space.snakemake(*ON_SLURM, *more, succeeds=False)
    assert message in printed
    assert len(printed.splitlines()) <= 3
    assert not slurm.submitted()
