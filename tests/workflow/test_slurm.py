import os

import pytest
from cluster import two_node_cluster
from workspace import Workspace, assert_same_results, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.slurm,
    pytest.mark.skipif(
        os.environ.get("NOISYREC_TEST_SLURM") != "1",
        reason="starts SLURM's daemons as root; set NOISYREC_TEST_SLURM=1",
    ),
]

ON_SLURM = (
    "--profile profiles/slurm "
    "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1 "
    "--latency-wait 1 --default-resources slurm_partition=site"
).split()


@pytest.fixture
def cluster():
    with two_node_cluster() as started:
        yield started


@pytest.fixture
def space(cluster, tmp_path):
    space = Workspace(tmp_path / "cluster")
    space.skip_pauses()
    space.environment |= cluster.environment
    return space


def asks_for_a_gpu(job):
    return any("gpu" in value for key, value in job.items() if key.lower().startswith("tres"))


def jobs_of(cluster, rule):
    return [job for job in cluster.jobs() if rule in job["StdOut"].split("slurm_logs")[1]]


def test_a_grid_gives_the_local_result_through_an_edit_and_a_lost_node(cluster, space, tmp_path):
    local = Workspace(tmp_path / "local")
    study = local.hold_trainings() | {"epsilons": [2, 1]}
    local.release_trainings()
    local.run_without_snakemake(**study)
    space.hold_trainings()
    space.run_without_snakemake("preprocess", **study)
    with space.running(*ON_SLURM) as run:
        wait_until(cluster.jobs, run)
        # Every later job starts after this edit.
        space.configure(epsilons=[3], split_seed=9)
        wait_until(lambda: len(space.cached("train/*/.partial-*")) == 3, run)
        nodes = [job["NodeList"] for job in jobs_of(cluster, "train")]
        assert set(nodes) == {"a", "b"}
        down = max(nodes, key=nodes.count)
        lost, requeued = (job for job in jobs_of(cluster, "train") if job["NodeList"] == down)
        # Sites differ in whether SLURM itself starts such a job again.
        cluster.call("scontrol", "update", f"JobId={lost['JobId']}", "Requeue=0")
        cluster.take_down(down)
        space.release_trainings()
        assert run.wait(600) == 0, space.output()
    assert_same_results(space, local)

    assert {job["Partition"] for job in cluster.jobs()} == {"site"}
    ends = {job["JobId"]: (job["JobState"], job["Restarts"]) for job in cluster.jobs()}
    assert ends[lost["JobId"]] == ("NODE_FAIL", "0")
    assert ends[requeued["JobId"]] == ("COMPLETED", "1")
    assert not any(asks_for_a_gpu(job) for job in cluster.jobs())
    for group in ("perturbations", "lists", "evaluations"):
        assert len(jobs_of(cluster, group)) == 1
    *first_tries, retry = jobs_of(cluster, "train")
    assert len(first_tries) == 3
    assert (lost["CPUs/Task"], retry["CPUs/Task"]) == ("1", "2")
    assert (lost["TimeLimit"], retry["TimeLimit"]) == ("00:06:00", "00:12:00")
    assert int(retry["MinMemoryNode"][:-1]) == 2 * int(lost["MinMemoryNode"][:-1])


def test_only_training_asks_for_a_gpu_and_its_error_reaches_the_terminal(cluster, space):
    study = {"models": ["ENMF"], "epsilons": [], "device": "cuda"}
    space.run_without_snakemake("preprocess", **study)
    output = space.snakemake(*ON_SLURM, "--retries", "0", succeeds=False)
    # This cluster's card is /dev/null.
    assert "train shop holdout ENMF no-DP seed=0 failed: a GPU was asked for" in output
    assert [job for job in cluster.jobs() if asks_for_a_gpu(job)] == jobs_of(cluster, "train")
    assert len(cluster.jobs()) == 2


MECHANISM = """
def mend(rows, epsilon, random):
    with open("calls.txt", "a") as calls:
        print(epsilon, file=calls)
    if epsilon == 2:
        raise ValueError("not this one")
    return rows
"""


def test_a_bundles_finished_jobs_are_kept_and_not_redone(cluster, space):
    space.run_without_snakemake("preprocess")
    (space.folder / "mine.py").write_text(MECHANISM)
    space.configure(mechanisms=["mine:mend"], epsilons=[1, 2, 3])
    # One at a time, so that the failure comes before the end of the bundle.
    more = ["--retries", "1", "--cores", "1", "--until", "perturb"]
    output = space.snakemake(*ON_SLURM, *more, succeeds=False)
    assert "mine:mend=2 seed=0 failed: ValueError: not this one" in output
    assert "3 of 4 jobs done" in output
    calls = (space.folder / "calls.txt").read_text().split()
    assert sorted(map(float, calls)) == [1, 2, 2, 3]
    assert len(space.cached("perturb/*/training_data.parquet")) == 3
    assert len(cluster.jobs()) == 2
