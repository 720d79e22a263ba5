"""Code that a job names as `module:attribute`: the package's, or a user's own."""

import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from types import ModuleType
from typing import Any


def search_in(folders: Iterable[str]) -> None:
    """Last, so that a user's `random.py` hides nothing."""
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    invalidate_caches()


def load_module(name: str) -> ModuleType:
    # Python would take stale bytecode for a file edited within the second, to the same length.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, not name.startswith("noisyrec.")
    try:
        return import_module(name)
    finally:
        sys.dont_write_bytecode = before


def load(reference: str) -> Any:
    module, _, attribute = reference.partition(":")
    return getattr(load_module(module), attribute)
