"""Settings that no model of the study reads."""

from collections.abc import Iterator

from noisyrec.config.check import trains_by_epochs
from noisyrec.config.lookup import is_own, model_named
from noisyrec.config.mechanisms import all_models, privacy_settings
from noisyrec.config.names import MODELS
from noisyrec.config.schema import Config


def idle_settings(config: Config) -> Iterator[str]:
    models = all_models(config)
    central = {
        name
        for privacy, names in privacy_settings(config).items()
        for name in names
        if privacy.budget
    }
    entries = [
        config.hyperparameters,
        *(config.hyperparameters.get(one, {}) for one in config.datasets),
    ]
    named = {
        "hyperparameters": [name for entry in entries for name in entry],
        "tuning": config.tuning,
    }
    for key, names in named.items():
        for name in dict.fromkeys(names):
            if name not in models and (name in MODELS or is_own(name)):
                yield f"`{key}` of {name} has no effect: that model is not in the study."
    for name in models:
        given = {key for entry in entries for key in entry.get(name, {})}
        private_only = sorted(given - model_named(name).schema.model_fields.keys())
        if private_only and name not in central:
            yield f"{name}'s `{private_only[0]}` has no effect: it is for central DP only."
    idle: dict[str, str] = {}
    if not trains_by_epochs(config):
        idle |= dict.fromkeys(["training", "device"], "no model of the study trains by epochs")
    if not central:
        idle["delta"] = "no mechanism of the study is central"
    if not config.rerankers:
        idle["rerank_candidates"] = "the study has no `rerankers`"
    for key, reason in idle.items():
        if getattr(config, key) != Config.model_fields[key].default:
            yield f"`{key}` has no effect: {reason}."
