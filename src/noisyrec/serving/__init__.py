"""Scoring a trained model and serving a release, with NumPy, SciPy and pyarrow only.

This folder is also installed alone, as `noisyrec_serve`, so its imports are relative.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import UserError
    from .histories import Histories
    from .ranker import FactorRanker, Ranker
    from .release import Release, load_release

__all__ = ["FactorRanker", "Histories", "Ranker", "Release", "UserError", "load_release"]


def __getattr__(name: str) -> Any:
    """Import a name at its first use, since every command of noisyrec imports `errors`."""
    for module in (".errors", ".ranker", ".release") if name in __all__ else ():
        if found := getattr(import_module(module, __name__), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
