"""What does differential privacy do to recommendations, and to whom?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noisyrec.analysis.results.results import Results as Results
    from noisyrec.analysis.results.results import load as load
    from noisyrec.cli.running import run as run
    from noisyrec.cli.searching import search as search
    from noisyrec.cost import Cost as Cost
    from noisyrec.errors import UserError as UserError
    from noisyrec.models.contract import Model as Model
    from noisyrec.models.contract import RankerModel as RankerModel
    from noisyrec.models.epochs import EpochModel as EpochModel
    from noisyrec.privacy.mechanisms.mechanism import Traits as Traits
    from noisyrec.serving.histories import Histories as Histories
    from noisyrec.serving.ranker import FactorRanker as FactorRanker
    from noisyrec.serving.ranker import Ranker as Ranker
    from noisyrec.serving.release import Release as Release
    from noisyrec.serving.release import load_release as load_release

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
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'noisyrec' has no attribute {name!r}")
    return getattr(import_module(f"noisyrec.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
