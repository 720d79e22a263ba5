"""Run one job, so that its outputs appear whole, and only under the recipe that made them."""

import faulthandler
import gc
import logging
import shutil
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from noisyrec.errors import explain, shortened
from noisyrec.files import PARTIAL, publish
from noisyrec.loading import load, load_module, search_in
from noisyrec.pipeline.cache import backup_links, locking
from noisyrec.pipeline.cache.recipes import checked_needs, version_of, watched, write_recipe
from noisyrec.pipeline.cache.source_files import PACKAGE
from noisyrec.pipeline.plan.job import ERROR, RECIPE, REPORT_FILES, STAMP, Job, digest
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.plan.resources import require_room
from noisyrec.pipeline.specs.results import Aggregate, Report
from noisyrec.pipeline.steps.task import Task

log = logging.getLogger(PACKAGE)


def main(plan: str, job_log: str, threads: str) -> None:
    """Run the job of the stored `plan` in whose folder `job_log` lies. Every rule ends up here."""
    gc.disable()
    job = Plan.thaw(Path(plan)).job(str(Path(job_log).parent))
    if not backup_links.restore(job):
        execute(job, int(threads))


def warm_up(plan: str) -> None:
    """Do once, in the fork server, what each job would repeat."""
    Plan.thaw(Path(plan))
    version_of(PACKAGE)


def execute(job: Job, threads: int = 1) -> None:
    """Run `job`. A failure ends the process, and leaves its message in the job's folder."""
    folder = Path(job.folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _log_to_file_and_terminal(job)
        (folder / ERROR).unlink(missing_ok=True)
        gc.disable()  # Imports make many objects and no garbage.
        _import_planned_code(job)
        gc.freeze()
        gc.enable()
        with locking.only_attempt(job):
            run_job(job, threads)
            backup_links.keep(job)
    except BaseException as error:  # A user's code may call sys.exit.
        log.debug(traceback.format_exc())
        message = explain(error) or f"{shortened(_named(error))} (the traceback is in {job.log})"
        log.info(f"failed: {message}")
        try:
            # The run shows it from there.
            (folder / ERROR).write_text(message, encoding="utf-8", errors="replace")
        except OSError:
            print(f"{job.label} failed: {message}", file=sys.stderr)
        sys.exit(1)


def _named(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"its code called sys.exit({error.code!r})"
    return f"{type(error).__name__}: {error}"


def _log_to_file_and_terminal(job: Job) -> None:
    file, terminal = logging.FileHandler(job.log, encoding="utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    terminal.setFormatter(logging.Formatter("%(job)s: %(message)s", defaults={"job": job.label}))
    terminal.setLevel(logging.WARNING)
    log.handlers, log.propagate, logging.raiseExceptions = [terminal, file], False, False
    log.setLevel(logging.DEBUG)
    if file.stream:
        faulthandler.enable(file.stream)  # A crash leaves its traceback too.


def run_job(job: Job, threads: int = 1) -> None:
    """Run the job's step in a temporary folder, and then move its outputs into place."""
    folder = Path(job.folder)
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{PARTIAL}*"):
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
    require_room(job)
    staging = folder / f"{PARTIAL}{uuid4().hex}"
    staging.mkdir()
    try:
        needs = checked_needs(job)
        # A step that was forced may have made other inputs than a checkpoint rests on.
        task = Task(staging, folder / f"checkpoint-{digest(needs)}.pt", threads)
        with watched(job) as imported:
            load(f"{PACKAGE}.pipeline.steps.{job.spec.step}:run")(task, job.spec)
            for file in job.code:
                if file.is_data:  # Code is in memory, but data may have been read at any moment.
                    file.require_unchanged()
            write_recipe(job, staging, needs, imported)
            with _uninterrupted():
                _publish(job, staging)
            job.drop_checkpoints()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _import_planned_code(job: Job) -> None:
    """Import the job's code and only then check it, so that the digest covers what is in memory."""
    search_in(file.root for file in job.code)
    for file in job.code:
        # If the job does need a module that cannot be imported, it will say so itself.
        with suppress(Exception):
            if not file.is_data:
                load_module(file.module)
    for file in job.code:
        file.require_unchanged()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = {one: signal.signal(one, signal.SIG_IGN) for one in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)


def _publish(job: Job, staging: Path) -> None:
    """Move the outputs into place. The recipe vouches for them, so the new one comes last."""
    outputs = [Path(output) for output in job.outputs]
    (folder := outputs[0].parent).mkdir(parents=True, exist_ok=True)
    Path(job.folder, RECIPE).unlink(missing_ok=True)
    if isinstance(job.spec, Aggregate):
        (staging / STAMP).touch()
        (folder / "provenance.json").unlink(missing_ok=True)
    # A report of the earlier tables must not stand beside the new ones.
    if isinstance(job.spec, Aggregate | Report):
        for path in (folder / name for name in REPORT_FILES):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for output in outputs:
        publish(staging / output.name, output)
