"""Limits on a whole study, checked before it is planned. `values.py` has those on single values."""

import math
from typing import Any

from noisyrec.config import presets
from noisyrec.config.mechanisms import all_models, entries
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.errors import UserError

# The largest shipped study has 360.
MAX_RUNS = 50_000
MAX_FOLDS = 1_000
# Each adds a copy of every metric to the tables.
MAX_LENGTHS = 10
# About 8 hours for one audit.
MAX_TRIALS = 10**8
# Tables hold seeds as 64-bit integers.
MAX_SEED = 2**63 - 1
# The rows to hold out are counted to 9 decimals, and then rounded up.
MIN_SHARE = 1e-9
# Below it, the chance of a flip rounds to one half, and removing the noise divides by 0.
MIN_EPSILON = 1e-15
# What Linux allows a folder's name.
MAX_NAME_BYTES = 255


def check_limits(config: Config) -> None:
    if len(config.study.encode()) > MAX_NAME_BYTES:
        raise UserError(
            f"study: the name takes {len(config.study.encode())} bytes in UTF-8, and a folder's "
            f"may take {MAX_NAME_BYTES}. Shorten it."
        )
    if len(config.lengths) > MAX_LENGTHS:
        raise UserError(f"k: list at most {MAX_LENGTHS} lengths, not {len(config.lengths)}.")
    _at_most("seeds", max(config.seeds), MAX_SEED)
    _at_most("audit.trials", config.audit.trials, MAX_TRIALS)
    own_epsilons = (epsilon for _, scope, _ in entries(config) for epsilon in scope.epsilons or ())
    for epsilon in (*config.epsilons, *own_epsilons):
        if 0 < epsilon < MIN_EPSILON:
            raise UserError(f"epsilons: should be 0 or at least {MIN_EPSILON:g}, not {epsilon:g}.")
    for protocol in PROTOCOLS.values():
        settings = _settings(config, protocol.key)
        _at_most(f"{protocol.key}.folds", settings.get("folds", 1), MAX_FOLDS)
        for name, value in settings.items():
            if isinstance(value, float) and 0 < value < MIN_SHARE:
                raise UserError(
                    f"{protocol.key}.{name}: {value:g} holds out nothing. Set it to at least "
                    f"{MIN_SHARE:g}."
                )
    _check_runs(config)


def _at_most(place: str, value: int, limit: int) -> None:
    if value > limit:
        raise UserError(f"{place}: should be at most {limit:,}, not {value:,}.")


def _settings(config: Config, key: str) -> dict[str, Any]:
    return getattr(config, key).model_dump()


def _models_by_privacy(config: Config) -> int:
    count = len(all_models(config))  # Without DP.
    for _, scope, parameters in entries(config):
        points = math.prod(len(axis) for axis in parameters.values() if isinstance(axis, list))
        epsilons = config.epsilons if scope.epsilons is None else scope.epsilons
        # The points are listed even where there is no epsilon to run them at.
        count += points * max(len(epsilons), points > 1) * len(scope.models or config.models)
    return count


def _check_runs(config: Config) -> None:
    """Refuse a grid with too many runs, by multiplying, since listing them might never end."""
    folds = [_settings(config, PROTOCOLS[name].key).get("folds", 1) for name in config.protocols]
    axes = {
        "datasets": len(config.datasets),
        "folds": sum(folds),
        "pairs of a model and a privacy setting": _models_by_privacy(config),
        "seeds": len(config.seeds),
        "lists with the re-ranked ones": 1 + sum(map(len, config.rerankers.values())),
    }
    if (runs := math.prod(axes.values())) > MAX_RUNS:
        product = " x ".join(f"{size:,} {name}" for name, size in axes.items() if size > 1)
        raise UserError(
            f"the study has {runs:,} runs ({product}), and the limit is {MAX_RUNS:,}. "
            "Split it into studies, which share their cache."
        )
    models = all_models(config)
    grids = [
        presets.GRIDS[model] if grid == "default" else grid
        for model, grid in config.tuning.items()
        if model in models
    ]
    points = sum(math.prod(map(len, grid.values())) for grid in grids)
    if (trainings := points * len(config.datasets) * len(config.protocols)) > MAX_RUNS:
        raise UserError(
            f"tuning: the grids take {trainings:,} trainings, and the limit is {MAX_RUNS:,}. "
            "Try fewer values."
        )
