"""What does differential privacy do to recommendations, and to whom?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noisyrec.analysis.results.results import Results, load
    from noisyrec.cli.running import run
    from noisyrec.cli.searching import search
    from noisyrec.cost import Cost
    from noisyrec.errors import UserError
    from noisyrec.models.contract import Model, RankerModel
    from noisyrec.models.epochs import EpochModel
    from noisyrec.privacy.mechanisms.mechanism import Traits
    from noisyrec.serving.histories import Histories
    from noisyrec.serving.ranker import FactorRanker, Ranker
    from noisyrec.serving.release import Release, load_release

__all__ = [
    "Cost",
    "EpochModel",
    "FactorRanker",
    "Histories",
    "Model",
    "Ranker",
    "RankerModel",
    "Release",
    "Results",
    "Traits",
    "UserError",
    "load",
    "load_release",
    "run",
    "search",
]

# Each is imported at its first use, which keeps `import noisyrec` quick.
_MODULES = {
    "Cost": "cost",
    "EpochModel": "models.epochs",
    "FactorRanker": "serving.ranker",
    "Histories": "serving.histories",
    "Model": "models.contract",
    "Ranker": "serving.ranker",
    "RankerModel": "models.contract",
    "Release": "serving.release",
    "Results": "analysis.results.results",
    "Traits": "privacy.mechanisms.mechanism",
    "UserError": "errors",
    "load": "analysis.results.results",
    "load_release": "serving.release",
    "run": "cli.running",
    "search": "cli.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'noisyrec' has no attribute {name!r}")
    return getattr(import_module(f"noisyrec.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
