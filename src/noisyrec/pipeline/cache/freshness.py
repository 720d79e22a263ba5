"""Find the jobs that have to run, from the recipes that finished jobs have left.

A digest says that a folder holds the right recipe. It cannot say that a file has changed since, or
that a job before it has run again with another result. File times cannot either: copying a folder
changes them all. The hashes in the recipes can.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from noisyrec.files import hash_of
from noisyrec.pipeline.cache.recipes import read_recipe
from noisyrec.pipeline.plan.job import CACHE, MODEL, JobFiles


class Freshness:
    """Compares `jobs`, which are in an order in which they can run, with what is on the disk."""

    def __init__(self, jobs: Sequence[JobFiles]) -> None:
        self._jobs = jobs
        self._recipes = {job.folder: read_recipe(job.folder) for job in jobs}
        self._written = {
            path: written
            for recipe in self._recipes.values()
            for path, written in recipe.get("files", {}).items()
        }
        self._found: dict[str, str | None] = {}

    def pending(self, forced: Collection[str] = ()) -> set[str]:
        """Return the folders of the jobs that a run would start, if it starts those in `forced`."""
        makers = {output: job.folder for job in self._jobs for output in job.outputs}
        steps = [job for job in self._jobs if job.rule != "download"]
        found = {job.folder for job in steps if job.folder in forced or not self.is_current(job)}
        known = -1
        while known < len(found):
            known = len(found)
            for job in self._jobs:
                inputs = {path: makers[path] for path in job.inputs if path in makers}
                if job.folder in found or not found.isdisjoint(inputs.values()):
                    found.add(job.folder)
                    found |= {
                        maker
                        for path, maker in inputs.items()
                        if maker not in found and not self._is_intact(path)
                    }
        return found

    def damaged(self) -> list[str]:
        """Return the cached files that `pending` has found to be changed."""
        return [
            path
            for path, found in self._found.items()
            if path.startswith(f"{CACHE}/") and found not in (None, self._written[path])
        ]

    def is_current(self, job: JobFiles) -> bool:
        """Say whether a job's results still hold. A model is large, and is not checked here."""
        if not (recipe := self._recipes[job.folder]) or not job.is_done():
            return False
        for folder, result in recipe.get("needs", {}).items():
            if self._recipes.get(folder, {}).get("result") != result:
                return False
        kept = (path for path in recipe.get("files", {}) if not path.endswith(MODEL))
        return all(map(self._is_intact, kept))

    def _is_intact(self, path: str) -> bool:
        if path not in self._written:
            return Path(path).exists()
        if path not in self._found:
            self._found[path] = hash_of(path)
        return self._found[path] == self._written[path]
