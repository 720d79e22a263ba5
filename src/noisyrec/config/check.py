"""Check a config as a whole, before any job is planned."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from noisyrec import loading
from noisyrec.attacks.names import ATTACKS
from noisyrec.config import presets
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import data_files
from noisyrec.config.lookup import attack_named, is_own, metric_named, model_named
from noisyrec.config.mechanisms import TRAINING_MECHANISMS, all_models, entries, privacy_settings
from noisyrec.config.names import MECHANISMS, METRICS, MODELS, RERANKERS
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config, display_name
from noisyrec.config.validate import validate
from noisyrec.errors import UserError, naming, nearest, unknown
from noisyrec.models.epochs import EpochModel
from noisyrec.models.recbole import settings as recbole

# Three seeds give intervals a third wider than five do, and two give them 3.5 times as wide.
SEEDS_OF_COSTLY_RUNS = [0, 1, 2]
# The largest shipped study has 360.
MAX_RUNS = 50_000


def check_config(
    values: Mapping[str, Any], files: Sequence[Path], folders: Sequence[str] = ()
) -> Config:
    """Check the merged `values` of `files`. The first file names a study that has no name.

    A user's own code may also lie in `folders`.
    """
    # A heading whose lines are all commented out reads as null.
    given = {key: value for key, value in values.items() if value is not None}
    usual = [str(folder.absolute()) for folder in [Path(), *(file.parent for file in files)]]
    loading.search_in([*usual, *folders])
    loading.forget_own_modules()
    with naming(" + ".join(map(str, files))):
        config = validate(Config, {"study": files[0].stem} | given)
        _check_names(config)
        if "seeds" not in given and trains_by_epochs(config):
            config = config.model_copy(update={"seeds": SEEDS_OF_COSTLY_RUNS})
        _check_hyperparameters(config)
        _check_tuning(config)
        _check_size(config)
        _check_display_names(config)
        for dataset in config.datasets:
            data_files(dataset, config.source(dataset))
    return config


def trains_by_epochs(config: Config) -> bool:
    return any(issubclass(model_named(name).abilities, EpochModel) for name in all_models(config))


def _check_names(config: Config) -> None:
    for name, source in config.sources.items():
        # Unused, it would leave the dataset that was meant with its default file and filters.
        if name not in {*DATASETS, *config.datasets}:
            meant = nearest(name, set(config.datasets) & DATASETS.keys() - config.sources.keys())
            if meant or not (source.path or source.train):
                raise UserError(f"sources: {unknown('dataset', name, _datasets(config, name))}")
        if name in _models(config):
            raise UserError(f"sources: {name!r} is a model's name. Call the dataset otherwise.")
    for name, reason in recbole.REFUSED.items():
        if recbole.PREFIX + name in all_models(config):
            raise UserError(f"models: {recbole.PREFIX}{name} cannot run here: {reason}.")
    _require("datasets", "dataset", config.datasets, _datasets(config))
    _require("protocols", "protocol", config.protocols, PROTOCOLS)
    _require("models", "model", all_models(config), _models(config))
    _require("rerankers", "re-ranker", config.rerankers, RERANKERS)
    mechanisms = [name for name, _, _ in entries(config)]
    for kind, names, ours in (
        ("mechanism", mechanisms, [*MECHANISMS, *TRAINING_MECHANISMS]),
        ("metric", config.metrics, METRICS),
        ("attack", config.attacks, ATTACKS),
    ):
        _require(f"{kind}s", kind, (name for name in names if not is_own(name)), ours)
    for model in all_models(config):
        model_named(model)
    for metric in config.metrics:
        metric_named(metric)
    for attack in config.attacks:
        attack_named(attack)


def _check_display_names(config: Config) -> None:
    """Refuse a misspelt name, and two things of a kind that a table could not tell apart."""
    shown = config.display_names
    mechanisms = [one.label for one in privacy_settings(config) if one.guarantee]
    known = [*_datasets(config), *MODELS, *MECHANISMS, *TRAINING_MECHANISMS, *mechanisms]
    known += [*RERANKERS, *METRICS, *ATTACKS]
    # A name that this study lacks is no mistake, since `--config` may have narrowed the study.
    ours = (name for name in shown if not is_own(name) and name.partition("(")[0] not in known)
    _require("display_names", "name", ours, known)
    for names in (config.datasets, all_models(config), mechanisms, config.rerankers):
        taken: dict[str, str] = {}
        for name in names:
            text = display_name(shown, name)
            if taken.setdefault(text, name) != name:
                raise UserError(
                    f"display_names: {taken[text]} and {name} would both be shown as {text!r}. "
                    "Give one of them another name."
                )


def _models(config: Config) -> list[str]:
    return [*MODELS, *filter(is_own, all_models(config))]


def _datasets(config: Config, but: str | None = None) -> list[str]:
    return [name for name in DATASETS | config.sources if name != but]


def _require(place: str, kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"{place}: {unknown(kind, name, valid)}")


def _check_hyperparameters(config: Config) -> None:
    heading, models = "hyperparameters", _models(config)
    _require(heading, "model or dataset", config.hyperparameters, [*models, *_datasets(config)])
    for name, entry in config.hyperparameters.items():
        place = [heading] if name in models else [heading, name]
        by_model = {name: entry} if name in models else entry
        _require(".".join(place), "model", by_model, models)
        for model, values in by_model.items():
            validate(model_named(model).whole_schema, values, [*place, model], key="hyperparameter")


def _check_tuning(config: Config) -> None:
    _require("tuning", "model", config.tuning, _models(config))
    for model, grid in config.tuning.items():
        if grid == "default" and model in presets.GRIDS:
            continue
        if not isinstance(grid, dict):
            default = "`default`, or " if model in presets.GRIDS else ""
            raise UserError(
                f"tuning.{model}: should be {default}lists of values by hyperparameter."
            )
        for key, values in grid.items():
            if not (isinstance(values, list) and values):
                raise UserError(f"tuning.{model}.{key}: should be a list of values to try.")
            for value in values:
                schema = model_named(model).schema
                validate(schema, {key: value}, ["tuning", model], key="hyperparameter")


def _check_size(config: Config) -> None:
    """Refuse a grid with too many runs, by multiplying, since listing them might never end."""
    models = all_models(config)
    pairs = len(models)  # Without DP.
    for _, scope, parameters in entries(config):
        points = math.prod(len(axis) for axis in parameters.values() if isinstance(axis, list))
        epsilons = config.epsilons if scope.epsilons is None else scope.epsilons
        # The points are listed even where there is no epsilon to run them at.
        pairs += points * max(len(epsilons), points > 1) * len(scope.models or config.models)
    protocols = [getattr(config, PROTOCOLS[name].key) for name in config.protocols]
    axes = {
        "datasets": len(config.datasets),
        "folds": sum(getattr(settings, "folds", 1) for settings in protocols),
        "pairs of a model and a privacy setting": pairs,
        "seeds": len(config.seeds),
        "lists with the re-ranked ones": 1 + sum(map(len, config.rerankers.values())),
    }
    if (runs := math.prod(axes.values())) > MAX_RUNS:
        product = " x ".join(f"{size:,} {name}" for name, size in axes.items() if size > 1)
        raise UserError(
            f"the study has {runs:,} runs ({product}), and the limit is {MAX_RUNS:,}. "
            "Split it into studies, which share their cache."
        )
    tuned = {model: grid for model, grid in config.tuning.items() if model in models}
    grids = [presets.GRIDS[model] if grid == "default" else grid for model, grid in tuned.items()]
    points = sum(math.prod(map(len, grid.values())) for grid in grids)
    if (trainings := points * len(config.datasets) * len(config.protocols)) > MAX_RUNS:
        raise UserError(
            f"tuning: the grids take {trainings:,} trainings, and the limit is {MAX_RUNS:,}. "
            "Try fewer values."
        )
