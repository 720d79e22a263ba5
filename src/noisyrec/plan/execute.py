"""Running one job, so that its outputs appear whole, and only under the recipe that made them."""

import errno
import gc
import json
import logging
import platform
import shutil
import sys
import traceback
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from uuid import uuid4

from noisyrec import units
from noisyrec.errors import UserError
from noisyrec.files import PARTIAL, atomic, publish
from noisyrec.plan.capacity import require_room
from noisyrec.plan.job import CHECKPOINT, ERROR, RECIPE, STAMP, Job
from noisyrec.plan.sources import PACKAGE, ROOT, source_hash
from noisyrec.steps.task import Task

log = logging.getLogger(PACKAGE)

RECORDED_PACKAGES = (
    "noisyrec",
    "duckdb",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "recbole",
    "scipy",
    "torch",
)


def execute(job: Job, threads: int = 1) -> None:
    """Run `job`. A failure ends the process, with a traceback only if it is not the user's."""
    folder = Path(job.folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _log_to_file_and_terminal(job)
        (folder / ERROR).unlink(missing_ok=True)
        gc.disable()  # Imports make many objects and no garbage.
        _import_planned_code(job)
        gc.freeze()
        gc.enable()
        run_job(job, threads)
    except Exception as error:
        message = _explain(error)
        if message is None:
            log.error(traceback.format_exc())
            message = f"{type(error).__name__}: {error} (the traceback is in {job.log})"
        log.error(f"failed: {message}")
        # On a full disk this fails too; the message is on the terminal already.
        with suppress(OSError):
            (folder / ERROR).write_text(message, encoding="utf-8")
        sys.exit(1)


def _explain(error: BaseException | None) -> str | None:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk is full. Free some space (see `noisyrec clean`), and run again."
    # torch.save wraps the OSError.
    return None if error is None else _explain(error.__context__)


def _log_to_file_and_terminal(job: Job) -> None:
    file, terminal = logging.FileHandler(job.log, encoding="utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    terminal.setFormatter(logging.Formatter("%(job)s: %(message)s", defaults={"job": job.label}))
    terminal.setLevel(logging.INFO)
    log.handlers, log.propagate, logging.raiseExceptions = [terminal, file], False, False
    log.setLevel(logging.DEBUG)


def run_job(job: Job, threads: int = 1) -> None:
    folder = Path(job.folder)
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{PARTIAL}*"):
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
    require_room(job)
    staging = folder / f"{PARTIAL}{uuid4().hex}"
    staging.mkdir()
    try:
        task = Task(staging, folder / CHECKPOINT, threads)
        import_module(f"{PACKAGE}.steps.{job.rule}").run(task, **job.settings, **job.options)
        _record_recipe(job)
        _publish(job, staging)
        task.checkpoint.unlink(missing_ok=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _import_planned_code(job: Job) -> None:
    """Import first and compare after: what is in memory then is what the digest stands for."""
    units.search_in(job.own_code.values())
    files = {name: Path(job.own_code.get(name, ROOT.parent), name) for name in job.code}
    for name, file in files.items():
        if file.suffix == ".py" and file.is_file() and not file.parent.name.endswith("_data"):
            units.load_module(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    for name, planned in job.code.items():
        if not files[name].is_file() or source_hash(files[name]) != planned:
            raise UserError(f"{files[name]} changed after this run started. Run again.")


def _record_recipe(job: Job) -> None:
    versions = {name: metadata.version(name) for name in RECORDED_PACKAGES if name in sys.modules}
    versions["python"] = platform.python_version()
    recipe = {"settings": job.settings, "code": job.code, "versions": versions}
    with atomic(Path(job.folder) / RECIPE) as partial:
        partial.write_text(json.dumps(recipe, indent=2) + "\n")


def _publish(job: Job, staging: Path) -> None:
    """A stamp vouches for the outputs before it: older ones go first, and it comes last."""
    outputs = [Path(output) for output in job.outputs]
    last = outputs[-1]
    last.parent.mkdir(parents=True, exist_ok=True)
    if last.name.startswith(STAMP):
        for older in last.parent.glob(f"{last.name.rpartition('-')[0]}-*"):
            older.unlink()
        (staging / last.name).touch()
    for output in outputs:
        publish(staging / output.name, output)
