"""A job, and the digest of its recipe that names its place in the cache."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyrec.plan.sources import source_hashes

RESULTS = Path("results")
CACHE = RESULTS / "_cache"
FROZEN_PLANS = CACHE / "plans"
LOG, ERROR, RECIPE, CHECKPOINT = "log.txt", "error.txt", "recipe.json", "checkpoint.pt"
STAMP = ".done"

_LISTS = (
    "recommendations.parquet",
    "test_ranks.parquet",
    "valid_lists.parquet",
    "valid_ranks.parquet",
)
CACHED_OUTPUTS = {
    "preprocess": ("split.parquet", "users.parquet", "items.parquet", "account.json"),
    "attributes": ("groups.parquet", "providers.parquet"),
    "perturb": ("training_data.parquet",),
    "audit": ("audit.parquet",),
    "train": ("model.bin", "curve.parquet", "chosen.json"),
    "tune": ("choice.json", "candidates.parquet"),
    "recommend": _LISTS,
    "rerank": _LISTS,
    "evaluate": ("per_user.parquet", "spread.parquet", "exposure.parquet"),
}


@dataclass(frozen=True)
class Job:
    rule: str
    # How messages speak of it.
    label: str
    # Holds its log and, for a cached step, its outputs.
    folder: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    # The recipe. The settings name the folders of the inputs, and so cover their recipes.
    settings: dict[str, Any]
    # Hashes by path, relative to the folder that Python imports the file from.
    code: dict[str, str]
    # Arguments that cannot change the result.
    options: dict[str, Any]
    # For each file of a user's own code, the folder that it is imported from.
    own_code: dict[str, str]
    # What must fit in memory: see `capacity.py`.
    limit: dict[str, Any] | None

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def digest(self) -> str:
        return self.folder.rpartition("-")[2]

    @property
    def log(self) -> str:
        return f"{self.folder}/{LOG}"

    @property
    def uses_gpu(self) -> bool:
        return self.settings.get("device") == "cuda"

    def is_done(self) -> bool:
        return all(Path(output).exists() for output in self.outputs)


def digest(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


def make_job(
    rule: str,
    words: Sequence[str],
    settings: dict[str, Any],
    *,
    needs: Iterable[Job] = (),
    files: Iterable[Path] = (),
    units: Iterable[str] = (),
    options: dict[str, Any] | None = None,
    limit: dict[str, Any] | None = None,
) -> Job:
    """`words` describe the job. `units` are the `module:attribute` that its step will load."""
    code, own_code = source_hashes(
        f"noisyrec.steps.{rule}", *(unit.partition(":")[0] for unit in units)
    )
    readable = "_".join(re.sub(r"[^A-Za-z0-9.=-]+", "-", word)[:28] for word in words).lstrip(".")
    folder = f"{CACHE}/{rule}/{readable}-{digest([settings, code])}"
    return Job(
        rule,
        f"{rule} {' '.join(words)}",
        folder,
        [*dict.fromkeys([*map(str, files), *(output for job in needs for output in job.outputs)])],
        [f"{folder}/{name}" for name in CACHED_OUTPUTS.get(rule, ())],
        settings,
        code,
        options or {},
        own_code,
        limit,
    )
