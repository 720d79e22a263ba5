"""Find the source files that a step runs, by following its imports, and hash what they do.

An edit to a comment or a message changes no hash, and so reruns nothing.
"""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.files import hash_of
from noisyrec.loading import holds_libraries, load_module, note_own_module

PACKAGE = "noisyrec"
ROOT = Path(__file__).parents[2]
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
    def of(cls, path: Path, root: Path, is_data: bool) -> "SourceFile":
        exact = _hash_of(path, is_data)
        code_hash = exact if is_data else parse_code(path.read_bytes()).hash
        return cls(path.relative_to(root).as_posix(), str(root), is_data, code_hash, exact)

    @property
    def module(self) -> str:
        return self.name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def require_unchanged(self) -> None:
        path = Path(self.root, self.name)
        try:
            if _hash_of(path, self.is_data) == self.exact_hash or (
                not self.is_data and parse_code(path.read_bytes()).hash == self.hash
            ):
                return
        except (FileNotFoundError, SyntaxError):
            pass
        raise UserError(f"{path} changed after this run started. Run again.")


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

    def _read_module(self, name: str, root: Path) -> tuple[list[SourceFile], set[tuple[str, Path]]]:
        files, imported = [], set()
        for path in [] if f"{name}.".startswith(_NOT_DIGESTED) else _files_of(name, root):
            try:
                files.append(SourceFile.of(path, root, is_data=False))
            except SyntaxError as error:
                raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
            files += [SourceFile.of(data, root, is_data=True) for data in _data_of(path)]
            imported |= set(_followed(path, root))
            if not path.is_relative_to(ROOT):
                note_own_module(name)
        return files, imported


def _root_of(name: str) -> Path:
    if name.partition(".")[0] == PACKAGE:
        return ROOT.parent
    file = Path(load_module(name).__file__ or "").absolute()
    return file.parents[name.count(".") + (file.name == "__init__.py")]


def _files_of(name: str, root: Path) -> list[Path]:
    """Return a module's file and, for a user's, the `__init__.py` files that lead to it."""
    place = root.joinpath(*name.split("."))
    packages = [] if place.is_relative_to(ROOT) else [place, *place.parents[: name.count(".")]]
    files = [place.with_suffix(".py"), *(package / "__init__.py" for package in packages)]
    return [file for file in files if file.is_file()]


def _data_of(module: Path) -> Iterator[Path]:
    """Yield a module's data files, which lie in a folder of its name plus `_data`."""
    for owner in [module, module.parent] if module.name == "__init__.py" else [module]:
        top = owner.parent / f"{owner.stem}_data"
        for folder, folders, names in os.walk(top, followlinks=True):
            folders[:] = set(folders) - {"__pycache__"}
            yield from filter(Path.is_file, (Path(folder, name) for name in names))


def _followed(path: Path, root: Path) -> list[tuple[str, Path]]:
    names = []
    for node in parse_code(path.read_bytes()).imports:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        else:
            parents = path.relative_to(root).parts[: -node.level] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    ours = [(name, ROOT.parent) for name in names if name.startswith(f"{PACKAGE}.")]
    if path.is_relative_to(ROOT):
        return ours
    # An installed module's neighbours are libraries, but for its own package.
    package = path.relative_to(root).parts[0]
    folders = [Path(folder) for folder in sys.path if not holds_libraries(Path(folder))]
    return ours + [
        (name, folder)
        for name in names
        if name and name.partition(".")[0] not in (PACKAGE, *sys.stdlib_module_names)
        for folder in ([root] if name.partition(".")[0] == package else map(Path.absolute, folders))
    ]
