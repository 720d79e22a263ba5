"""Delete the cached steps that no study uses."""

import shutil
from pathlib import Path

from noisyrec.pipeline.cache import locking
from noisyrec.pipeline.cache.status import last_started, read_record
from noisyrec.pipeline.plan.job import CACHE, PLANS, RESULTS


def clean(dry_run: bool) -> dict[Path, int]:
    """Remove the unused steps, and return their sizes in bytes.

    A study uses the steps behind its stored results, and those of the run it last started.
    """
    with locking.alone():
        used = {job.folder for study in last_started() for job in study.jobs}
        for record in RESULTS.glob("*/provenance.json"):
            used.update(read_record(record)["steps"])
        unused = {
            folder: sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            for folder in sorted(CACHE.glob("*/*"))
            if folder.is_dir() and str(folder) not in used
        }
        if not dry_run:
            for folder in unused:
                shutil.rmtree(folder)
            shutil.rmtree(PLANS, ignore_errors=True)
    return unused
