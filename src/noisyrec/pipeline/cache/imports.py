"""Track the user's modules that a job imports without an `import` statement that names them.

The digest cannot cover these, since they are known only once the job runs. So its recipe lists
them, and counts only for as long as they stay the same.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from noisyrec.files import atomic
from noisyrec.loading import own_code_from_source, own_sources
from noisyrec.pipeline.cache.code_hash import parse_code
from noisyrec.pipeline.cache.source_files import PACKAGE
from noisyrec.pipeline.plan.job import Job

# Those of an unfinished attempt, on which its checkpoint rests.
_SO_FAR = "imports.json"


@dataclass
class Imports:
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
    own = {
        _portable(Path(file.root, file.name)): file
        for file in job.code
        if not (file.is_data or file.name.startswith(f"{PACKAGE}/"))
    }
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
