"""What a run shows of itself, and the server that forks its jobs."""

import fcntl
import json
import logging
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psutil
import pytest
from inprocess import plan
from samples import ROOT, SHOP
from snakemake.settings.types import OutputSettings
from snakemake_interface_logger_plugins.common import LogEvent

from noisyrec.pipeline.cache.source_files import SourceFile
from noisyrec.pipeline.runner.display import plain_line_is_due
from noisyrec.pipeline.runner.forking import SERVER, job_server
from noisyrec.pipeline.runner.session import CLAIM
from snakemake_logger_plugin_noisyrec import LogHandler


def test_the_logger_plugin_counts_our_jobs_and_passes_on_all_else(shop, capsys):
    def log(message, event=None, level=logging.INFO, source="workflow.py", **details):
        record = {"msg": message, "event": event, "levelno": level, "pathname": source}
        terminal.handle(logging.makeLogRecord(record | {"module": source[:-3]} | details))

    terminal = LogHandler(OutputSettings(), None)
    log("Unlocked.")
    log("", LogEvent.WORKFLOW_STARTED)
    log("Baue den Graphen.")
    log("Creating an environment.", source="conda.py")
    log("Mine.", source="Snakefile")
    log("A table of jobs.", LogEvent.RUN_INFO)
    jobs = plan(**SHOP, models=["ENMF"], seeds=[0, 1, 2]).jobs("train")
    terminal.follow(dict(enumerate(jobs)), "Study s.")
    for number in range(3):
        log("Started.", LogEvent.JOB_INFO, jobid=number, state="running")
    log("Finished ours.", LogEvent.JOB_FINISHED, job_id=0, state="done")
    log("Finished yours.", LogEvent.JOB_FINISHED, job_id=9)
    log("Error in rule.", LogEvent.JOB_ERROR, jobid=1, state="failed")
    log("A clock is off.", LogEvent.ERROR, logging.ERROR, exception="WorkflowError")
    log("Finished ours.", LogEvent.JOB_FINISHED, job_id=2, state="done")
    log("The run failed.", LogEvent.ERROR, logging.ERROR, exception="WorkflowError")
    terminal.close()
    *lines, last = (line for line in capsys.readouterr().err.splitlines() if line[0] != "[")
    assert lines == [
        "Unlocked.",
        "Creating an environment.",
        "Mine.",
        "Study s.",
        "Finished yours.",
        "A clock is off.",
    ]
    assert re.fullmatch(r"2 of 3 jobs done in \d+ s, 1 failed\.", last)


@pytest.mark.parametrize("seconds", [300, 3 * 24 * 3600])
def test_without_a_terminal_even_a_run_of_days_prints_few_lines(seconds):
    lines = last = tenths = 0
    for now in range(seconds):
        if plain_line_is_due(10 * now // seconds > tenths, now - last, now):
            lines, last, tenths = lines + 1, now, 10 * now // seconds
    assert 9 <= lines <= 40


SHOW = """
import os, time
from types import SimpleNamespace
from noisyrec.pipeline.runner.display import JobCounts, shown

tally = JobCounts(1)
tally.note(SimpleNamespace(name="a", label="train [b]x[/b]", log="log"), "running")
with shown(tally):
    os.system("echo from a job; printf unended >&2")
print("after")
"""


@pytest.mark.slow
def test_a_terminal_shows_what_runs_below_whatever_jobs_print(tmp_path):
    (tmp_path / "log").write_text("2026-01-01 10:00:00,000 epoch 7\n")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    streams = {"stdout": terminal, "stderr": terminal}
    subprocess.run([sys.executable, "-c", SHOW], cwd=tmp_path, env=environment, **streams)
    os.close(terminal)
    written = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while piece := file.read(4096):
            written += piece
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", written.decode())
    assert re.search(r"(?s)from a job\s.*0 of 1 jobs done.*train \[b\]x\[/b\]: epoch 7", text)
    assert "unended\r\n" in text
    assert text.rstrip().endswith("after")


JOB = [sys.executable, "-S", ROOT / "workflow/scripts/job.py"]
STAND_IN = """
import json, os, signal, sys
from pathlib import Path

def main(plan, log, threads):
    if log == "killed":
        os.kill(os.getpid(), 9)
    if log == "hangs":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path(plan).write_text(f"{os.getpid()}.")
        signal.pause()
    forked = "pandas" in sys.modules
    import numpy as np
    Path(plan).write_text(json.dumps([forked, np.random.random(), os.environ["OWN"]]))
    os._exit(3)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The file that stands in for a job's work."""
    if sys.platform != "linux":
        pytest.skip("jobs are forked on Linux only")
    module = tmp_path / "noisyrec" / "pipeline" / "cache" / "execute.py"
    module.parent.mkdir(parents=True)
    for package in module.parents[:3]:
        (package / "__init__.py").touch()
    module.write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("NOISYREC_PACKAGE", str(tmp_path))
    monkeypatch.setenv("NOISYREC_PLAN", str(tmp_path / "answer"))
    monkeypatch.setenv(SERVER, "")
    monkeypatch.chdir(tmp_path)
    return module


def stand_in_jobs(*logs):
    return [SimpleNamespace(log=log, rule="train", uses_gpu=False, code=[]) for log in logs]


@pytest.mark.slow
def test_a_forked_job_is_like_a_process_of_its_own(module, tmp_path):
    def call(log, threads="1", own=""):
        status = subprocess.run([*JOB, log, threads], env=os.environ | {"OWN": own}).returncode
        return status, *json.loads((tmp_path / "answer").read_text())

    with job_server(stand_in_jobs("a", "b", "killed")):
        first, second = call("a", own="x"), call("b")
        assert (first[0], first[1], first[3], second[3]) == (3, True, "x", "")
        assert first[2] != second[2]
        assert call("killed")[0] == 128 + signal.SIGKILL
        module.write_text(STAND_IN.replace("exit(3)", "exit(0)"))
        assert call("a")[:2] == (3, True)
        assert call("a", threads="2")[:2] == call("unknown")[:2] == (1, False)
    assert call("a")[:2] == (1, False)
    assert "exited with status 3" in (tmp_path / "error.txt").read_text()


@pytest.mark.slow
def test_a_server_that_has_imported_edited_code_forks_no_job(module, tmp_path):
    [job] = stand_in_jobs("a")
    job.code = [SourceFile.of(str(module.relative_to(tmp_path)), str(tmp_path))]
    module.write_text(edited := f"{STAND_IN}\nEDITED = True\n")
    with job_server([job]):
        for text in (edited, STAND_IN):
            module.write_text(text)
            subprocess.run([*JOB, "a", "1"], env=os.environ | {"OWN": ""})
            assert json.loads((tmp_path / "answer").read_text())[0] is False


@pytest.mark.slow
@pytest.mark.parametrize("forked", [True, False], ids=["forked", "a process of its own"])
@pytest.mark.parametrize("ended", ["its parent", "its run"])
def test_a_job_that_ignores_sigterm_still_ends_with(module, tmp_path, monkeypatch, ended, forked):
    (answer := tmp_path / "answer").touch()
    monkeypatch.setenv(CLAIM, str(tmp_path / "claim"))
    with ExitStack() as run:
        fcntl.flock(run.enter_context((tmp_path / "claim").open("w")), fcntl.LOCK_EX)
        if forked:
            run.enter_context(job_server(stand_in_jobs("hangs")))
        command = subprocess.Popen([*JOB, "hangs", "1"])
        while not answer.read_text().endswith("."):
            assert command.poll() is None
            time.sleep(0.02)
        worker = psutil.Process(int(answer.read_text()[:-1]))
        assert (worker.ppid() != command.pid) == forked
        worker.parent().kill() if ended == "its parent" else run.close()
        assert command.wait(60) != 0
        with suppress(psutil.NoSuchProcess):
            for _ in range(3000):
                if worker.status() == psutil.STATUS_ZOMBIE:
                    return
                time.sleep(0.02)
            worker.kill()
            pytest.fail("the job is still alive")
