"""Write and read a finished job's recipe: how it was made, from what, and what came of it."""

import json
import platform
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.files import hash_of
from noisyrec.pipeline.cache.imports import Imports
from noisyrec.pipeline.plan.job import RECIPE, Job, digest
from noisyrec.pipeline.specs.base import recipe_of

RECORDED_PACKAGES = "noisyrec duckdb numba numpy opacus pandas pyarrow recbole scipy torch".split()


def read_recipe(folder: str) -> dict[str, Any]:
    """Return a job's recipe, or {} if it is missing or damaged or the job's code has changed."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        recipe = json.loads(Path(folder, RECIPE).read_bytes())
        if Imports(**recipe.get("imports", {})).are_unchanged():
            return recipe
    return {}


def checked_needs(job: Job) -> dict[str, str | None]:
    """Return the hash of each result that `job` reads. Raise if one of the files has changed."""
    recipes, inputs = {folder: read_recipe(folder) for folder in job.needs}, set(job.inputs)
    for recipe in recipes.values():
        for path, written in recipe.get("files", {}).items():
            if path in inputs and hash_of(path) != written:
                raise UserError(
                    f"{path} has changed since it was made. Run again, which makes it anew."
                )
    return {folder: recipe.get("result") for folder, recipe in recipes.items()}


def write_recipe(job: Job, staging: Path, needs: dict[str, str | None], imports: Imports) -> None:
    """Write the recipe, whose `result` is a hash of the outputs.

    A training's outputs hold its timings, so its result is new each time.
    """
    files = {}
    for output in map(Path, job.outputs):
        made = staging / output.name
        for path in filter(Path.is_file, sorted(made.rglob("*")) if made.is_dir() else [made]):
            files[str(output.parent / path.relative_to(staging))] = hash_of(path)
    recipe = {
        "settings": job.spec,
        "code": {file.name: file.hash for file in job.code},
        "imports": asdict(imports),
        "versions": _versions(),
        "needs": needs,
        "result": digest(list(files.values())),
        "files": files,
        "usage": _usage(),
    }
    (staging / RECIPE).write_text(json.dumps(recipe, indent=2, default=recipe_of) + "\n")


@cache
def version_of(package: str) -> str | None:
    """Return a package's version, or None, as for noisyrec itself in a conda environment."""
    with suppress(metadata.PackageNotFoundError):
        return getattr(sys.modules[package], "__version__", "") or metadata.version(package)
    return None


def _versions() -> dict[str, str]:
    found = {name: version_of(name) for name in RECORDED_PACKAGES if name in sys.modules}
    known = {name: version for name, version in found.items() if version}
    return known | {"python": platform.python_version()}


def _usage() -> dict[str, float]:
    import resource  # Here, so that `--help` and `status` work on a system without it.

    used = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"cpu_seconds": round(used.ru_utime + used.ru_stime, 2), "megabytes": round(megabytes)}
