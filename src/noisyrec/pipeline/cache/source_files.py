"""Find the source files that a step runs, by following its imports, and hash what they do.

An edit to a comment or a message changes no hash, and so reruns nothing.
"""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from os.path import isfile, relpath
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.files import hash_of
from noisyrec.loading import holds_libraries, load_module, note_own_module

PACKAGE = "noisyrec"
ROOT = Path(__file__).parents[2]
# The folder that Python imports our package from.
IMPORT_ROOT = str(ROOT.parent)
# They hold or check values that are digested themselves, estimate a cost, or word an error.
_NOT_DIGESTED = tuple(
    f"{PACKAGE}.{name}."
    for name in ("pipeline.specs", "values", "models.recbole.settings", "cost", "errors")
)
_LOGGING = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log"}
_LOGGERS = {"log", "logger", "logging", "warnings"}
_ACTIONS = (ast.Call, ast.NamedExpr)
_NEVER_ON_IMPORT = {
    "__name__ == '__main__'",
    "'__main__' == __name__",
    "TYPE_CHECKING",
    "typing.TYPE_CHECKING",
}


@dataclass(frozen=True)
class ParsedCode:
    # Without comments, layout, docstrings, the words of errors and logs, and a script's own part.
    hash: str
    imports: tuple[ast.Import | ast.ImportFrom, ...]


@cache
def parse_code(source: bytes) -> ParsedCode:
    """Return a file's hash and imports. A job may use another Python version, and gets the same."""
    words: list[str] = []
    imports, messages = [], set()
    drops_docstrings = b"__doc__" not in source

    def spell(node: Any, in_message: bool) -> None:
        if isinstance(node, list):
            for one in node:
                spell(one, in_message)
            return
        if not isinstance(node, ast.AST):
            words.append(repr(node))
            return
        match node:
            case ast.Constant(value=str(text)) if in_message and " " in text:
                return
            case ast.Constant(value=value):
                words.append(repr(value))
                return
            case ast.Name(id=name):
                words.append(name)
                return
            case ast.Expr(value=ast.Constant(value=str())) if drops_docstrings:
                return
            case ast.If() if ast.unparse(node.test) in _NEVER_ON_IMPORT:
                return spell(node.orelse, in_message)
            case ast.JoinedStr() if in_message:
                # A call in a message may do something.
                return spell([one for one in ast.walk(node) if isinstance(one, _ACTIONS)], False)
            case ast.Assert():
                words.append("assert")
                spell(node.test, False)
                return spell(node.msg or [], True)
            case ast.Import() | ast.ImportFrom():
                imports.append(node)
            case ast.Raise(exc=ast.Call() as call):
                messages.add(call)
            case ast.Expr(value=ast.Call() as call) if _is_logging(call.func):
                messages.add(call)
        in_message = node in messages or (in_message and isinstance(node, ast.BinOp))
        words.append(type(node).__name__)
        for field, value in ast.iter_fields(node):
            if value is not None and value != []:
                words.append(f"{field}(")
                spell(value, in_message)
                words.append(")")

    spell(ast.parse(source).body, False)
    return ParsedCode(hashlib.sha256(" ".join(words).encode()).hexdigest()[:16], tuple(imports))


def _is_logging(function: ast.expr) -> bool:
    match function:
        case ast.Attribute(attr=method, value=ast.Name(id=owner)):
            return method in _LOGGING and owner.lower().strip("_") in _LOGGERS
    return False


@dataclass(frozen=True)
class SourceFile:
    # Its path from `root`, the folder that Python imports it from.
    name: str
    root: str
    is_data: bool
    hash: str
    # Of its bytes, which is quicker to compare.
    exact_hash: str

    @classmethod
    def of(cls, name: str, root: str, is_data: bool = False) -> "SourceFile":
        exact = _hash_of(path := Path(root, name), is_data)
        code_hash = exact if is_data else parse_code(path.read_bytes()).hash
        return cls(name, root, is_data, code_hash, exact)

    @property
    def path(self) -> Path:
        return Path(self.root, self.name)

    @property
    def is_ours(self) -> bool:
        return self.name.startswith(f"{PACKAGE}/")

    @property
    def module(self) -> str:
        return self.name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def require_unchanged(self) -> None:
        with suppress(FileNotFoundError, SyntaxError):
            if _hash_of(self.path, self.is_data) == self.exact_hash or (
                not self.is_data and parse_code(self.path.read_bytes()).hash == self.hash
            ):
                return
        raise UserError(f"{self.path} changed after this run started. Run again.")


def _hash_of(path: Path, is_data: bool) -> str:
    if is_data and path.is_relative_to(ROOT):  # A checkout's line endings do not count.
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    return hash_of(path) or ""


class Sources:
    """Reads the code as it is when one plan is made, and each file only once."""

    def __init__(self) -> None:
        self.of = cache(self._of)
        self._module = cache(self._read_module)

    def _of(self, *modules: str) -> tuple[SourceFile, ...]:
        """Return the files of `modules` and of the code that they import, with their data files.

        Libraries are left out: only our code and the user's count.
        """
        found: dict[str, SourceFile] = {}
        waiting = [(name, _root_of(name)) for name in modules]
        seen = set(waiting)
        while waiting:
            files, imported = self._module(*waiting.pop())
            found |= {file.name: file for file in files}
            waiting += imported - seen
            seen |= imported
        return tuple(found[name] for name in sorted(found))

    def _read_module(self, name: str, root: str) -> tuple[list[SourceFile], set[tuple[str, str]]]:
        """Return a module's files, and each module that they may import with its root."""
        files, imported = [], set()
        for file in [] if f"{name}.".startswith(_NOT_DIGESTED) else _files_of(name, root):
            try:
                files.append(SourceFile.of(file, root))
            except SyntaxError as error:
                raise UserError(f"{Path(root, file)}, line {error.lineno}: {error.msg}.") from None
            files += [SourceFile.of(data, root, is_data=True) for data in _data_of(file, root)]
            imported |= set(_followed(file, root))
            if not _is_ours(name):
                note_own_module(name)
        return files, imported


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


def _root_of(name: str) -> str:
    if _is_ours(name):
        return IMPORT_ROOT
    file = Path(load_module(name).__file__ or "").absolute()
    return str(file.parents[name.count(".") + (file.name == "__init__.py")])


def _files_of(name: str, root: str) -> list[str]:
    """Return a module's file and, for a user's, the `__init__.py` files that lead to it."""
    packages = [] if _is_ours(name) else accumulate(name.split("."), "{}/{}".format)
    files = [f"{name.replace('.', '/')}.py", *(f"{package}/__init__.py" for package in packages)]
    return [file for file in files if Path(root, file).is_file()]


def _data_of(file: str, root: str) -> Iterator[str]:
    """Yield a module's data files, which lie in a folder of its name plus `_data`."""
    for owner in {file.removesuffix(".py"), file.removesuffix("/__init__.py")}:
        for folder, folders, names in os.walk(f"{root}/{owner}_data", followlinks=True):
            folders[:] = set(folders) - {"__pycache__"}
            paths = filter(isfile, (f"{folder}/{name}" for name in names))
            yield from (relpath(path, root) for path in paths)


def _followed(file: str, root: str) -> list[tuple[str, str]]:
    names, parts = [], file.split("/")
    for node in parse_code(Path(root, file).read_bytes()).imports:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        else:
            parents = parts[: -node.level] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    ours = [(name, _root_of(name)) for name in names if name.startswith(f"{PACKAGE}.")]
    if _is_ours(parts[0]):
        return ours
    # An installed module's neighbours are libraries, but for its own package.
    folders = [str(path.absolute()) for path in map(Path, sys.path) if not holds_libraries(path)]
    return ours + [
        (name, folder)
        for name in names
        if name and name.partition(".")[0] not in (PACKAGE, *sys.stdlib_module_names)
        for folder in ([root] if name.partition(".")[0] == parts[0] else folders)
    ]
