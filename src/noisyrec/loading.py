"""Code that is named as `module:attribute`: the package's, or a user's own."""

import inspect
import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any

_searched: list[str] = []
_own_modules: set[str] = set()


def search_in(folders: Iterable[str]) -> None:
    """In place of earlier ones; and last, so that a user's `random.py` hides nothing."""
    others = [folder for folder in sys.path if folder not in _searched]
    _searched[:] = [folder for folder in dict.fromkeys(folders) if folder not in others]
    sys.path[:] = [*others, *_searched]
    invalidate_caches()


def note_own_module(name: str) -> None:
    _own_modules.update(accumulate(name.split("."), "{}.{}".format))


def forget_own_modules() -> None:
    """So that a plan sees the user's code as it is now. Installed libraries cannot be reloaded."""
    for name in _own_modules - {"__main__", *sys.stdlib_module_names}:
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        if not any(map(holds_libraries, Path(file).parents)):
            sys.modules.pop(name, None)
    _own_modules.clear()


def holds_libraries(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")


def load_module(name: str) -> ModuleType:
    if name.partition(".")[0] == "noisyrec":
        return import_module(name)
    note_own_module(name)
    # Python would take stale bytecode for a file edited within the second, to the same length.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return import_module(name)
    finally:
        sys.dont_write_bytecode = before


def load(reference: str) -> Any:
    module, _, attribute = reference.partition(":")
    return getattr(load_module(module), attribute)


def parameters_of(code: Any, after: int) -> dict[str, inspect.Parameter]:
    """By name, without the first `after`. A class's `**settings` stand for its base class's."""
    found = list(inspect.signature(code).parameters.values())[after:]
    named = {
        one.name: one for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    }
    if inspect.isclass(code) and any(one.kind == one.VAR_KEYWORD for one in found):
        for base in [base for base in code.__mro__[:-1] if "__init__" in vars(base)][1:2]:
            return parameters_of(base, after) | named
    return named
