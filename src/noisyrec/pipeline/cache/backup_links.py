"""Keep a second link to each output of a cluster's job, so that finished work is never lost.

When one job of a bundle fails, Snakemake deletes the outputs of all, and a retry runs them all.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from noisyrec.files import PARTIAL
from noisyrec.pipeline.plan.job import JobFiles

# Set for the jobs of a run that keeps them.
WANTED = "NOISYREC_BACKUP_LINKS"
_FOLDER = ".backup"


def keep(job: JobFiles) -> None:
    if WANTED not in os.environ or any(str(Path(one).parent) != job.folder for one in job.outputs):
        return
    with suppress(OSError):  # Not every file system has hard links.
        (partial := Path(job.folder, f"{PARTIAL}backup")).mkdir()
        for output in map(Path, job.outputs):
            (partial / output.name).hardlink_to(output)
        partial.rename(Path(job.folder, _FOLDER))


def exist(job: JobFiles) -> bool:
    return Path(job.folder, _FOLDER).is_dir()


def restore(job: JobFiles) -> bool:
    """Put back the outputs that Snakemake has deleted. Return whether the job had finished."""
    if not exist(job):
        return False
    for output in map(Path, job.outputs):
        if not output.exists():
            output.hardlink_to(Path(job.folder, _FOLDER, output.name))
    return True


def settle(jobs: Iterable[JobFiles]) -> None:
    """Restore the outputs and remove the links, so that deleting a file between runs has effect."""
    for job in filter(restore, jobs):
        shutil.rmtree(Path(job.folder, _FOLDER).rename(Path(job.folder, f"{PARTIAL}backup")))
