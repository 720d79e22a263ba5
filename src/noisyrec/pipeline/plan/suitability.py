"""Leave out the cells of a grid that make no sense, and name the settings that have no effect."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from noisyrec.config.check import trains_by_epochs
from noisyrec.config.datasets import DATASETS
from noisyrec.config.lookup import ModelEntry, is_own, mechanism_named, model_named
from noisyrec.config.mechanisms import all_models, privacy_settings
from noisyrec.config.names import MODELS
from noisyrec.config.protocols import BASELINES, PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.models.building import asked_for, needs_ages
from noisyrec.models.contract import Model
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.privacy.guarantees.setting import Privacy

_HOLDS = {"ratings": "ratings", "counts": "play counts", "events": "bare events"}


def suitable(data: SplitJobs, wanted: Mapping[Privacy, Sequence[str]]) -> dict[str, list[Privacy]]:
    """Return each model that runs on this split with its privacy settings. No DP is first."""

    def passes(name: str, objection: str | None) -> bool:
        if objection:
            data.notice(f"{name} is left out {objection}.")
        return not objection

    settings = [one for one in wanted if passes(one.mechanism, _against_mechanism(one, data))]
    found = {}
    for name in wanted[Privacy()]:
        entry = model_named(name)
        if name in BASELINES and name not in data.config.models and not data.by_time:
            continue
        if passes(name, _against_model(name, entry.abilities, data)):
            own = [privacy for privacy in settings if name in wanted[privacy]]
            found[name] = [one for one in own if passes(name, _against_pair(entry, one))]
    if data.protocol == "next-item":
        for name in found:
            if not model_named(name).abilities.scores_new_users:
                data.notice(
                    f"{name} cannot score a profile that it was not trained on, so under next-item "
                    "it meets each test row without the row before it."
                )
    return found


def _against_mechanism(privacy: Privacy, data: SplitJobs) -> str | None:
    needs_groups = privacy.perturbs_rows and mechanism_named(privacy.mechanism).needs_groups
    if needs_groups and not data.has_groups:
        return f"on {data.dataset}: it needs user attributes, and that has none"
    return None


def _against_model(name: str, model: type[Model], data: SplitJobs) -> str | None:
    # Events can be counted.
    if model.feedback and (model.feedback == "ratings") != (data.feedback == "ratings"):
        needs, holds = _HOLDS[model.feedback], _HOLDS[data.feedback]
        return f"on {data.dataset}: it needs {needs}, and that has {holds}"
    if not (model.reads_other_users or data.files.features) and "features" in asked_for(model):
        return f"on {data.dataset}: it needs `features`, and that has none"
    if needs_ages(model) and not data.by_time:
        return f"under {data.protocol}: it reads time, which needs `temporal` or `next-item`"
    if name == "History" and not data.source.repeats:
        return (
            f"on {data.dataset}: it lists only a user's own items, which count only with "
            "`repeats: true`"
        )
    if PROTOCOLS[data.protocol].holds_out_users and not model.scores_new_users:
        return f"under {data.protocol}: it cannot score a user whom it was not trained on"
    return None


def _against_pair(entry: ModelEntry, privacy: Privacy) -> str | None:
    model, under = entry.abilities, f"under {privacy.mechanism}"
    if not privacy.guarantee:
        return None
    if not model.reads_other_users:
        return f"{under}: it reads no other user's rows, and needs no noise"
    if privacy.budget:
        if not entry.private:
            return f"{under}: it has no private training"
        if privacy.unit not in (units := entry.private.abilities.units):
            return f"{under}: its private training protects only the {' or the '.join(units)}"
        if privacy.guarantee.needs_parts and not entry.private.abilities.rounds_parts:
            return f"{under}: its private training does not give each user's part of its sums"
    elif needs_ages(model):
        return f"{under}: it reads time, which a local mechanism does not protect"
    if model.feedback:
        return f"{under}: it needs {_HOLDS[model.feedback]}, and a mechanism gives 0/1 data"
    if model.debiases not in (None, privacy.mechanism):
        return f"{under}: it assumes the noise of {model.debiases}"
    if model.debiases and privacy.epsilon == 0:
        return "at epsilon 0, where the rows are pure noise and cannot be debiased"
    return None


def _unused_model_settings(config: Config, central: Collection[str]) -> Iterator[str]:
    models = all_models(config)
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
    # Where each dataset has its own entry, `--config` has probably narrowed the study.
    if not config.hyperparameters.keys() >= {*config.datasets}:
        for name in config.hyperparameters:
            if name in DATASETS | config.sources and name not in config.datasets:
                yield f"`hyperparameters` of {name} has no effect: it is not under `datasets`."
    for name in models:
        given = {key for entry in entries for key in entry.get(name, {})}
        private_only = sorted(given - model_named(name).schema.model_fields.keys())
        if private_only and name not in central:
            yield f"{name}'s `{private_only[0]}` has no effect: it is for central DP only."


def unused_settings(config: Config) -> Iterator[str]:
    """Yield a notice for each setting of the config that has no effect on its study."""
    settings = privacy_settings(config)
    central = {name for privacy, names in settings.items() for name in names if privacy.budget}
    yield from _unused_model_settings(config, central)
    reasons: dict[str, str] = {}
    if not trains_by_epochs(config):
        reasons |= dict.fromkeys(["training", "device"], "no model of the study trains by epochs")
    if not central:
        reasons["delta"] = "no mechanism of the study is central"
    if not config.rerankers:
        reasons["rerank_candidates"] = "the study has no `rerankers`"
    for name in PROTOCOLS:
        if name not in config.protocols:
            reasons[PROTOCOLS[name].key] = f"{name} is not under `protocols`"
    for key, reason in reasons.items():
        if getattr(config, key) != Config.model_fields[key].default:
            yield f"`{key}` has no effect: {reason}."
