"""The tables of names. A new protocol, mechanism or model is one module and one entry here.

Code is named as `module:attribute`, so that planning imports none of it, and so that a step's
digest covers the module that it runs and not its neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from noisyrec.config import recbole
from noisyrec.config.hyperparameters import ENMFSettings, LightGCNSettings, MultVAESettings
from noisyrec.config.values import Settings

PROTOCOLS = {"holdout": "noisyrec.data.holdout:holdout"}

NO_MECHANISM = "none"
MECHANISMS = {"one-bit": "noisyrec.privacy.one_bit:one_bit"}


@dataclass(frozen=True)
class Model:
    settings: Callable[[], type[Settings]]
    learner: str
    scorer: str = "noisyrec.models.factors:Factors"
    # Passed to the learner beside the hyperparameters.
    arguments: dict[str, Any] = field(default_factory=dict)
    # The model of ours that computes the same, whose presets and published figures apply.
    same_as: str | None = None


_SAME_AS = {"ENMF": "ENMF", "LightGCN": "LightGCN", "MultiVAE": "MultVAE"}

MODELS = {
    "ENMF": Model(lambda: ENMFSettings, "noisyrec.models.enmf:ENMF"),
    "LightGCN": Model(lambda: LightGCNSettings, "noisyrec.models.lightgcn:LightGCN"),
    "MultVAE": Model(lambda: MultVAESettings, "noisyrec.models.multvae:MultVAE"),
    **{
        recbole.PREFIX + name: Model(
            partial(recbole.settings_of, name),
            learner="noisyrec.models.recbole.learner:RecBoleLearner",
            scorer="noisyrec.models.recbole.scorer:RecBoleScorer",
            arguments={"name": name},
            same_as=_SAME_AS.get(name),
        )
        for name in recbole.RUNNABLE
    },
}
