"""Load code that is named as `module:attribute`, be it the package's or a user's own."""

import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.machinery import SourceFileLoader
from itertools import accumulate
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from noisyrec.errors import UserError

_USUAL_CODE = SourceFileLoader.get_code
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# The source of each file of the user's, as this process ran it.
own_sources: dict[Path, bytes] = {}
_searched: list[str] = []
_own_modules: set[str] = set()


def search_in(folders: Iterable[str]) -> None:
    """Import from `folders` in place of earlier ones, and last, so that they hide no library."""
    others = [folder for folder in sys.path if folder not in _searched]
    _searched[:] = [folder for folder in dict.fromkeys(folders) if folder not in others]
    sys.path[:] = [*others, *_searched]
    invalidate_caches()


def note_own_module(name: str) -> None:
    """Note a user's module, and the packages above it, to be unloaded before the next plan."""
    _own_modules.update(accumulate(name.split("."), "{}.{}".format))


def forget_own_modules() -> None:
    """Unload the user's modules, so that a plan sees them as they are now. Libraries stay."""
    for name in _own_modules - {"__main__", *sys.stdlib_module_names}:
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        if not any(map(holds_libraries, Path(file).parents)):
            sys.modules.pop(name, None)
    _own_modules.clear()
    own_sources.clear()


def holds_libraries(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")


@contextmanager
def own_code_from_source(on_import: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Run the user's modules from their source, however they are imported, and note it.

    Python would take stale bytecode for a file edited within the second, to the same length.
    """
    if SourceFileLoader.get_code is not _USUAL_CODE:  # Within another such block.
        yield
        return

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not _is_own(name, path := Path(loader.path).absolute()):
            return _USUAL_CODE(loader, name)
        note_own_module(name)
        own_sources[path] = source = path.read_bytes()
        code = loader.source_to_code(source, str(path))
        on_import()
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        SourceFileLoader.get_code = _USUAL_CODE  # type: ignore[method-assign]


def _is_own(name: str, path: Path) -> bool:
    package = name.partition(".")[0]
    if package == "noisyrec":
        return False
    if any(map(holds_libraries, path.parents)):
        return package in _own_modules  # A plug-in that is installed.
    return not path.is_relative_to(_STANDARD_LIBRARY)


def load_module(name: str) -> ModuleType:
    if name.partition(".")[0] == "noisyrec":
        return import_module(name)
    note_own_module(name)
    try:
        with own_code_from_source():
            return import_module(name)
    except SystemExit as error:
        raise UserError(f"importing {name} called sys.exit({error.code!r}).") from None


def load(reference: str) -> Any:
    module, _, attribute = reference.partition(":")
    return getattr(load_module(module), attribute)


def parameters_of(code: Any, after: int) -> dict[str, inspect.Parameter]:
    """Return the parameters of `code` by name, without the first `after`.

    A class's `**settings` stand for the parameters of its base class.
    """
    found = list(inspect.signature(code).parameters.values())[after:]
    named = {
        one.name: one for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    }
    if inspect.isclass(code) and any(one.kind == one.VAR_KEYWORD for one in found):
        for base in [base for base in code.__mro__[:-1] if "__init__" in vars(base)][1:2]:
            return parameters_of(base, after) | named
    return named
