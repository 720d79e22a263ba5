"""The tables of names. A new protocol, mechanism, model or re-ranker is one entry here.

Code is named as `module:attribute`, so that planning imports none of it, and so that a step's
digest covers the module that it runs and not its neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from noisyrec.config import hyperparameters as schemas
from noisyrec.config import recbole
from noisyrec.config.values import Settings


@dataclass(frozen=True)
class Protocol:
    code: str
    # The config's key for its settings.
    key: str
    # Whether it thresholds and prunes by default.
    positives_only: bool = False


PROTOCOLS = {
    "holdout": Protocol("noisyrec.data.holdout:holdout", "holdout", positives_only=True),
    "user-folds": Protocol("noisyrec.data.folds:user_folds", "user_folds"),
    "item-folds": Protocol("noisyrec.data.folds:item_folds", "item_folds"),
}


@dataclass(frozen=True)
class Mechanism:
    code: str
    # f(epsilon, profile size, catalogue size): the loss that one item's presence reveals.
    analytic: str | None = None
    # Whether it may add any cell of the users x items matrix.
    dense: bool = False


NO_MECHANISM, RANDOMIZED_RESPONSE = "none", "randomized-response"
MECHANISMS = {
    "one-bit": Mechanism(
        "noisyrec.privacy.one_bit:one_bit", "noisyrec.privacy.one_bit:analytic_epsilon"
    ),
    RANDOMIZED_RESPONSE: Mechanism(
        "noisyrec.privacy.randomized_response:randomized_response",
        "noisyrec.privacy.randomized_response:analytic_epsilon",
        dense=True,
    ),
}

NO_RERANKER = "none"
RERANKERS = {
    "calibrated": "noisyrec.reranking.calibrated:calibrated",
    "calibrated-niche": "noisyrec.reranking.niche:calibrated_niche",
    "xquad": "noisyrec.reranking.xquad:xquad",
}

BY_EPOCHS, OUTRIGHT = "noisyrec.training.by_epochs:train", "noisyrec.training.outright:train"


@dataclass(frozen=True)
class Model:
    settings: Callable[[], type[Settings]]
    learner: str
    trainer: str = OUTRIGHT
    scorer: str = "noisyrec.models.stored:Stored"
    # Passed to the learner beside the hyperparameters.
    arguments: dict[str, Any] = field(default_factory=dict)
    # The model of ours that computes the same, whose presets and published figures apply.
    same_as: str | None = None
    # `ratings` or `counts`, for a model that sees more than whether a pair exists.
    feedback: str | None = None
    deterministic: bool = False
    # It needs validation rows.
    validates: bool = False
    # It is told epsilon, and assumes the noise of this mechanism.
    debiases: str | None = None
    # It scores the true profile, as the user's own device could.
    on_device: bool = False
    # It holds items x items arrays.
    dense: bool = False


def _neural(settings: type[Settings], learner: str) -> Model:
    scorer = "noisyrec.models.factors:Factors"
    return Model(lambda: settings, f"noisyrec.models.{learner}", BY_EPOCHS, scorer, validates=True)


def _classic(name: str, settings: type[Settings], learner: str, **more: Any) -> dict[str, Model]:
    feedback = {"B": None, "C": "counts", "E": "ratings"}[name[-1]]
    more = {"deterministic": True, "feedback": feedback} | more
    return {name: Model(lambda: settings, f"noisyrec.models.classic.{learner}", **more)}


def _ease(settings: type[Settings], learner: str, **more: Any) -> Model:
    more |= {"deterministic": True, "validates": True, "dense": True}
    return Model(lambda: settings, f"noisyrec.models.{learner}", **more)


_SAME_AS = {"ENMF": "ENMF", "LightGCN": "LightGCN", "MultiVAE": "MultVAE"}
_DEBIASED = (schemas.DebiasedEASESettings, "debiased_ease:DebiasedEASE")

MODELS = {
    "ENMF": _neural(schemas.ENMFSettings, "enmf:ENMF"),
    "LightGCN": _neural(schemas.LightGCNSettings, "lightgcn:LightGCN"),
    "MultVAE": _neural(schemas.MultVAESettings, "multvae:MultVAE"),
    **_classic("Pop-B", Settings, "baselines:Popular"),
    **_classic("Pop-C", Settings, "baselines:Popular"),
    **_classic("Mean-E", Settings, "baselines:Mean"),
    **_classic("II-B", schemas.ItemItemSettings, "item_item:ItemItem"),
    **_classic("II-C", schemas.ItemItemSettings, "item_item:CountItemItem"),
    **_classic("II-E", schemas.ItemItemSettings, "item_item:RatingItemItem"),
    **_classic("UU-B", schemas.UserUserSettings, "user_user:UserUser"),
    **_classic("UU-E", schemas.UserUserSettings, "user_user:RatingUserUser"),
    **_classic("MF-B", schemas.FunkSVDSettings, "funk_svd:FunkSVD", deterministic=False),
    **_classic("MF-C", schemas.FunkSVDSettings, "funk_svd:CountFunkSVD", deterministic=False),
    **_classic("MF-E", schemas.FunkSVDSettings, "funk_svd:RatingFunkSVD", deterministic=False),
    "EASE": _ease(schemas.EASESettings, "ease:EASE"),
    "EASE-debiased": _ease(*_DEBIASED, debiases=RANDOMIZED_RESPONSE),
    "EASE-device": _ease(*_DEBIASED, debiases=RANDOMIZED_RESPONSE, on_device=True),
    **{
        recbole.PREFIX + name: Model(
            partial(recbole.settings_of, name),
            learner="noisyrec.models.recbole.learner:RecBoleLearner",
            trainer=BY_EPOCHS,
            scorer="noisyrec.models.recbole.scorer:RecBoleScorer",
            arguments={"name": name},
            same_as=_SAME_AS.get(name),
            deterministic=name in ("ADMMSLIM", "EASE", "ItemKNN"),
            validates=True,
        )
        for name in recbole.RUNNABLE
    },
}
