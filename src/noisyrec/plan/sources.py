"""The source files that a step runs, found by following its imports."""

import ast
import hashlib
import sys
from functools import cache
from pathlib import Path

from noisyrec import units

PACKAGE = "noisyrec"
ROOT = Path(__file__).parents[1]


@cache
def source_hashes(*modules: str) -> tuple[dict[str, str], dict[str, str]]:
    """Hashes of `modules`, of the code that they import, and of its data files.

    That is code of this package and of the user, and no library's. Also returns the folder that
    each of the user's files is imported from.
    """
    found: dict[Path, Path] = {}
    waiting = [(name, _root_of(name)) for name in modules]
    while waiting:
        name, root = waiting.pop()
        for path in _files_of(name, root):
            if path not in found:
                found[path] = root
                waiting += _followed(path, root)
    # A module's data lies in a folder of its name plus `_data`.
    found |= {
        data: root
        for path, root in found.items()
        for data in path.parent.glob(f"{path.stem}_data/*")
        if data.is_file()
    }
    names = {path: path.relative_to(root).as_posix() for path, root in sorted(found.items())}
    own = {name: str(found[path]) for path, name in names.items() if not path.is_relative_to(ROOT)}
    return {name: source_hash(path) for path, name in names.items()}, own


def source_hash(path: Path) -> str:
    # A checkout's line endings do not count.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _root_of(name: str) -> Path:
    if name.partition(".")[0] == PACKAGE:
        return ROOT.parent
    file = Path(units.load_module(name).__file__ or "").absolute()
    return file.parents[name.count(".") + (file.name == "__init__.py")]


def _files_of(name: str, root: Path) -> list[Path]:
    """A module's file and, for a user's, the `__init__.py` files that Python runs on the way."""
    place = root.joinpath(*name.split("."))
    packages = [] if place.is_relative_to(ROOT) else [place, *place.parents[: name.count(".")]]
    files = [place.with_suffix(".py"), *(package / "__init__.py" for package in packages)]
    return [file for file in files if file.is_file()]


@cache
def _followed(path: Path, root: Path) -> list[tuple[str, Path]]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = path.relative_to(root).parts[: -node.level] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    ours = [(name, ROOT.parent) for name in names if name.startswith(f"{PACKAGE}.")]
    if path.is_relative_to(ROOT):
        return ours
    # An installed module's neighbours are libraries, but for its own package.
    package = path.relative_to(root).parts[0]
    folders = [Path(folder) for folder in sys.path if not _holds_libraries(Path(folder))]
    return ours + [
        (name, folder)
        for name in names
        if name and name.partition(".")[0] not in (PACKAGE, *sys.stdlib_module_names)
        for folder in ([root] if name.partition(".")[0] == package else map(Path.absolute, folders))
    ]


def _holds_libraries(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")
