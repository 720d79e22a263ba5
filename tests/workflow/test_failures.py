"""Bad input, kills, a full disk and edits in mid-run."""

import os
import re
import signal
import sys

import psutil
import pytest
import torch
from workspace import BIN, Workspace, assert_same_results, copy_checkout, wait_until

pytestmark = pytest.mark.slow

LONG = {
    "models": ["ENMF"],
    "epsilons": [],
    "training": {"epochs": 100, "patience": 100, "checkpoint_seconds": 0},
}
FAILING = """
import ctypes, errno, os, sys
import noisyrec

def failing(how):
    return type("Model", (), {"__init__": lambda self, rows, random: how(), "scores": print})

def full():
    raise OSError(errno.ENOSPC, "No space left on device")

def complaint():
    raise noisyrec.UserError("line 7 is wrong.")

def talkative():
    raise ValueError("la " * 700_000)

Full, Complaint, Talkative = failing(full), failing(complaint), failing(talkative)
Exit, Quiet = failing(lambda: sys.exit("why")), failing(sys.exit)
Gone, Crash = failing(lambda: os._exit(0)), failing(lambda: ctypes.string_at(0))
"""
CTRL_C_AT_IMPORT = """
import signal, sys

def interrupt(event, details):
    if event == "import" and details[0] == {!r}:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
"""
# A CUDA context there would keep every training off an exclusive card.
NO_TORCH_IN_THE_HEAD = """
import sys

if any(word.endswith("snakemake") for word in sys.orig_argv):
    def refuse(event, details):
        assert (event, *details[:1]) != ("import", "torch")

    sys.addaudithook(refuse)
"""
# It ignores SIGTERM, and so does a process that it starts.
STUBBORN = """
import signal, subprocess

class Held(Held):
    def __init__(self, rows, random):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen("touch hanging; while [ -e hold ]; do sleep 1; done", shell=True)
        super().__init__(rows, random)
"""
ENDINGS = {
    "Full": "the disk is full",
    "Complaint": r"line 7 is wrong\.\n",
    "Talkative": r"ValueError: la la .* \(2,098,012 more characters\)",
    "Exit": r"its code called sys.exit\('why'\)",
    "Quiet": r"its code called sys.exit\(None\)",
    "Gone": "its process exited with status 0 before the job was done",
    "Crash": r"its process crashed \(Segmentation fault",
}


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path / "work")


def test_a_bad_config_gets_one_message_and_starts_nothing(space):
    space.configure(models=["LigthGCN"])
    output = space.snakemake(succeeds=False)
    assert output.splitlines()[-1].endswith(
        "models: unknown model 'LigthGCN'. Did you mean 'LightGCN'?"
    )
    assert "Traceback" not in output
    assert not (space.folder / "results").exists()
    misspelt = [BIN / "noisyrec", "run", "--configfile", space.folder / "studdy.yaml"]
    [message] = space.call(misspelt, succeeds=False).splitlines()
    assert message.endswith("Did you mean 'study.yaml'?")


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("noisyrec run", "noisyrec.cli.running"),
        ("noisyrec run", "snakemake.api"),
        ("snakemake", "noisyrec.pipeline.plan.grid"),
    ],
)
def test_ctrl_c_during_start_up_says_nothing(space, command, module):
    space.at_python_start(CTRL_C_AT_IMPORT.format(module))
    program, *arguments = command.split()
    output = space.call([BIN / program, *arguments, *space.command()[1:]], succeeds=False)
    assert not re.search("Traceback|KeyboardInterrupt|Error", output)
    assert not space.cached("preprocess")


def test_a_read_only_results_folder_gets_one_line(space):
    (space.folder / "results").mkdir(mode=0o555)
    # Root may write anywhere, unless it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    output = space.call([*as_user, *space.command()], succeeds=False)
    assert output.splitlines()[-1].startswith(f"Error: {space.folder}/results/_cache: Permission")
    assert "Traceback" not in output


def test_a_failed_job_is_named_and_leaves_no_output(finished, tmp_path):
    space = finished.copy(tmp_path / "work")
    (space.folder / "mine.py").write_text(FAILING)
    space.configure(epsilons=[], models=["EASE", *(f"mine:{name}" for name in ENDINGS)])
    output = space.snakemake(succeeds=False)
    status = space.noisyrec("status")
    for name, ending in ENDINGS.items():
        message = f"train shop holdout mine:{name} no-DP seed=0 failed: {ending}"
        assert re.search(message, output)
        assert re.search(message, status)
        assert {file.name for file in space.cached(f"train/*{name}*/[!.]*")} == {
            "log.txt",
            "error.txt",
        }
    # At once, and the first five at the end.
    assert len(re.findall("seed=0 failed: ", output)) == len(ENDINGS) + 5
    assert len(output) + len(status) < 15_000
    assert not re.search("memory|latency|starting", output + status)
    assert "mine.py" in space.cached("train/*Crash*/log.txt")[0].read_text()
    assert "Error in rule" not in output
    assert "still those of an earlier run" in output
    assert "Traceback" not in output
    counts = {line.split()[0]: line.split()[1:] for line in status.splitlines() if line[0] == " "}
    assert (counts["train"], counts["evaluate"]) == (["1", "0", "0", "7"], ["1", "0", "7", "0"])

    assert space.run() == {}
    assert "mine:Full" not in space.noisyrec("status")


def test_a_job_that_the_system_kills_is_named(space):
    space.configure(**space.hold_trainings(), epsilons=[])
    with space.running() as run:
        wait_until(lambda: space.cached("train/*/.partial-*"), run)
        for process in psutil.Process(run.pid).children(recursive=True):
            process.kill()
        assert run.wait(300) != 0
    message = "held:Held no-DP seed=0 failed: it was killed, perhaps for lack of memory"
    assert message in space.output()
    assert message in space.noisyrec("status")


def test_a_live_run_keeps_others_out_and_no_process_outlives_its_kill(space):
    space.configure(**space.hold_trainings(), epsilons=[])
    with space.running() as run:
        wait_until(lambda: space.cached("train/*/.partial-*"), run)
        output, holder = space.snakemake(succeeds=False), f"(process {run.pid} on "
        assert output.splitlines()[-1].startswith(f"Error: another run here {holder}")
        assert "unlock" not in output
        assert f"a run is using this folder {holder}" in space.noisyrec("clean", succeeds=False)
        assert run.poll() is None
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
        wait_until(lambda: not any(map(is_alive, family)), seconds=60)


@pytest.mark.parametrize("stopped", ["Snakemake", "the calling script"])
def test_a_stop_does_not_wait_for_a_hanging_job(space, stopped):
    """The script's death reaches Snakemake as SIGTERM."""
    space.configure(**space.hold_trainings(), epsilons=[])
    with (space.folder / "held.py").open("a") as file:
        file.write(STUBBORN)
    if by_script := stopped != "Snakemake":
        script = f"import noisyrec; noisyrec.run({space.config}, {str(space.folder)!r}, cores=1)"
        space.command = lambda: [sys.executable, "-c", script]
    with space.running() as run:
        wait_until((space.folder / "hanging").exists, run)
        family = psutil.Process(run.pid).children(recursive=True)
        try:
            run.send_signal(signal.SIGKILL if by_script else signal.SIGINT)
            assert run.wait(60) != 0
            wait_until(lambda: not any(map(is_alive, family)), seconds=60)
        finally:
            space.release_trainings()
    assert ("Stopped. Finished jobs are kept" in space.output()) != by_script
    assert not re.search("Traceback|Error|failed", space.output())
    assert not space.cached("*/*/error.txt")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_killed_twice_it_loses_nothing_and_ends_like_an_unbroken_run(space, tmp_path):
    """test_damage.py has kills at many more moments."""
    space.configure(**LONG)
    moments = ["train/*/checkpoint*", "report/*/.partial-*"]
    finished = {}
    for moment in moments:
        with space.running() as run:
            wait_until(lambda moment=moment: space.cached(moment), run)
        if moment == moments[0]:
            assert "train shop holdout ENMF no-DP seed=0: " in space.noisyrec("status")
        for file in space.cached("*/*/*.parquet"):
            assert finished.setdefault(file, file.stat().st_mtime_ns) == file.stat().st_mtime_ns
    assert space.run(**LONG) == {"report": ["small"]}
    assert "resuming after epoch" in space.cached("train/*/log.txt")[0].read_text()
    assert not space.cached("**/.partial-*") + space.cached("**/checkpoint*")

    unbroken = Workspace(tmp_path / "unbroken")
    unbroken.run_without_snakemake(**LONG)
    assert_same_results(space, unbroken)
    assert space.table("learning_curves")["loss"].equals(unbroken.table("learning_curves")["loss"])


def test_code_edited_in_mid_run_is_not_stored_under_the_old_digest(tmp_path):
    space = Workspace(tmp_path / "work", copy_checkout(tmp_path / "checkout"))
    with space.running() as run:
        wait_until(lambda: space.cached("plans/*.pickle"), run)
        with (space.checkout / "src/noisyrec/models/linear/ease.py").open("a") as file:
            file.write("CHANGED = 1\n")
        assert run.wait(300) != 0
    assert "ease.py changed after this run started" in space.output()
    assert not space.cached("train/*/model.bin")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
@pytest.mark.parametrize("more", [["--config", "split_seed=5"], ["--resources", "mem_mb=9000"]])
def test_asking_for_a_missing_gpu_is_a_clear_error(space, more):
    space.configure(models=["ENMF"])
    space.at_python_start(NO_TORCH_IN_THE_HEAD)
    output = space.snakemake("--profile", "profiles/gpu", *more, succeeds=False)
    assert output.splitlines()[-1].startswith("Error: a GPU was asked for")
    assert not space.cached("preprocess")


def test_a_system_without_fcntl_gets_the_help_and_is_told_what_a_run_needs(space):
    space.at_python_start("import sys; sys.modules.update(fcntl=None, resource=None)")
    assert "usage: noisyrec" in space.call([BIN / "noisyrec", "--help"])
    [message] = space.call([BIN / "noisyrec", "run"], succeeds=False).splitlines()
    assert message.endswith("On Windows, use WSL.")
