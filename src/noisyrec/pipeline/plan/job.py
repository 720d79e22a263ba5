"""Describe a job, and its place in the cache."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from noisyrec.cost import DataSize
from noisyrec.pipeline.cache.source_files import SourceFile
from noisyrec.pipeline.specs.base import Spec, recipe_of
from noisyrec.pipeline.specs.models import Train

RESULTS = Path("results")
CACHE = RESULTS / "_cache"
PLANS = CACHE / "plans"
LOG, ERROR, RECIPE = "log.txt", "error.txt", "recipe.json"
BENCHMARK = "benchmark.tsv"
DECISION = "decision.txt"
# Snakemake deletes it before the tables are gathered, so that a broken attempt shows.
STAMP = ".done"
REPORT_FILES = ["tables", "figures", "report.html", DECISION]
# Large, and needed only to make lists. Without it, a training still counts as done.
MODEL = "/model.bin"


@dataclass(frozen=True)
class JobFiles:
    """Holds all that `status` and `clean` need of a job, which a study's folder stores."""

    rule: str
    # How messages speak of it.
    label: str
    # Holds its log, its recipe and, for a cached step, its outputs.
    folder: str
    inputs: Sequence[str]
    outputs: Sequence[str]

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]

    @property
    def log(self) -> str:
        return f"{self.folder}/{LOG}"

    @property
    def kept_outputs(self) -> list[str]:
        return [output for output in self.outputs if not output.endswith(MODEL)]

    @property
    def needs(self) -> list[str]:
        """Return the folders of the jobs whose results this one reads."""
        return [path.removesuffix(f"/{RECIPE}") for path in self.inputs if path.endswith(RECIPE)]

    def is_done(self) -> bool:
        return all(map(os.path.exists, self.kept_outputs))

    def drop_checkpoints(self) -> None:
        for checkpoint in Path(self.folder).glob("checkpoint*"):
            checkpoint.unlink()


@dataclass(frozen=True)
class MemoryLimit:
    # None is the machine's.
    gigabytes: float | None
    # The data's size, where that is known before it is preprocessed.
    published: DataSize | None


@dataclass(frozen=True)
class Job(JobFiles):
    spec: Spec
    code: Sequence[SourceFile]
    limit: MemoryLimit | None = None

    @property
    def uses_gpu(self) -> bool:
        schedule = self.spec.schedule if isinstance(self.spec, Train) else None
        return schedule is not None and schedule.device == "cuda"


def digest(recipe: object) -> str:
    """Return a short hash of plain values and specs."""
    text = json.dumps(recipe, sort_keys=True, default=recipe_of)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
