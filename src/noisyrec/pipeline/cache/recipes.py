"""Write and read a finished job's recipe: how it was made, from what, and what came of it."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.files import atomic, hash_of
from noisyrec.loading import own_code_from_source, own_sources
from noisyrec.pipeline.cache.source_files import parse_code
from noisyrec.pipeline.plan.job import RECIPE, Job, digest
from noisyrec.pipeline.specs.base import recipe_of

RECORDED_PACKAGES = "noisyrec duckdb numba numpy opacus pandas pyarrow recbole scipy torch".split()
# The imports of an unfinished attempt, on which its checkpoint rests.
_SO_FAR = "imports.json"


@dataclass
class Imports:
    """The user's modules that a job has imported without an `import` statement that names them.

    The digest cannot cover these, since they are known only once the job runs. So its recipe lists
    them, and counts only for as long as they stay the same.
    """

    # By path.
    hashes: dict[str, str] = field(default_factory=dict)
    # Where the digest's own modules lay. From another place, they may import other files.
    places: dict[str, str] = field(default_factory=dict)

    def are_unchanged(self) -> bool:
        for module, place in self.places.items():
            file = getattr(sys.modules.get(module), "__file__", None)
            if file and _portable(Path(file)) != place:
                return False
        try:
            now = {path: parse_code(Path(path).read_bytes()).hash for path in self.hashes}
        except (OSError, SyntaxError):
            return False
        return now == self.hashes


@contextmanager
def watched(job: Job) -> Iterator[Imports]:
    """Yield a record of the user's modules that `job` imports, which grows as the job runs."""
    own = {_portable(file.path): file for file in job.code if not (file.is_data or file.is_ours)}
    if not own:
        yield Imports()
        return
    so_far = Path(job.folder, _SO_FAR)
    found = Imports(**json.loads(so_far.read_bytes())) if so_far.exists() else Imports()
    if not found.are_unchanged():
        job.drop_checkpoints()
        so_far.unlink()
        found = Imports()

    def note() -> None:
        for path, source in own_sources.copy().items():
            name, code_hash = _portable(path), parse_code(source).hash
            if name not in found.hashes and not (name in own and own[name].hash == code_hash):
                found.hashes[name] = code_hash
                found.places = {file.module: place for place, file in own.items()}
                with atomic(so_far) as partial:
                    partial.write_text(json.dumps(asdict(found)))

    note()
    with own_code_from_source(note):
        yield found
    so_far.unlink(missing_ok=True)


def _portable(path: Path) -> str:
    """Give a path from the working folder if it lies there, so that it holds in a copy too."""
    whole = Path(os.path.normpath(path.absolute()))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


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
