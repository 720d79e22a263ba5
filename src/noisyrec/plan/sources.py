"""The source files that a step runs, found by following its imports."""

import ast
import hashlib
from functools import cache
from pathlib import Path

PACKAGE = "noisyrec"
ROOT = Path(__file__).parents[1]


@cache
def source_hashes(*modules: str) -> dict[str, str]:
    """Hashes of `modules`, of all that they import from this package, and of their data files."""
    found: set[Path] = set()
    waiting = list(modules)
    while waiting:
        path = ROOT.parent.joinpath(*waiting.pop().split(".")).with_suffix(".py")
        if path.is_file() and path not in found:
            found.add(path)
            waiting += _imports(path)
    # A module's data lies in a folder of its name plus `_data`.
    found |= {data for path in found for data in path.parent.glob(f"{path.stem}_data/*")}
    return {path.relative_to(ROOT).as_posix(): source_hash(path) for path in sorted(found)}


def source_hash(path: Path) -> str:
    # Read as text, so that a checkout's line endings do not count.
    return hashlib.sha256(path.read_text(encoding="utf-8").encode()).hexdigest()[:16]


@cache
def _imports(path: Path) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = path.relative_to(ROOT.parent).parts[: -node.level] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return [name for name in names if name.startswith(f"{PACKAGE}.")]
