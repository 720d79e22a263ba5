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

# Each is imported at its first use, since every command of noisyrec imports `errors`.
_MODULES = {
    "FactorRanker": ".ranker",
    "Histories": ".histories",
    "Ranker": ".ranker",
    "Release": ".release",
    "UserError": ".errors",
    "load_release": ".release",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
