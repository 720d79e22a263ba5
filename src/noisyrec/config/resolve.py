"""What a config means for one dataset: its filters, its splits, and each model's settings."""

from itertools import product
from typing import Any

from noisyrec.config import presets
from noisyrec.config.datasets import DATASETS
from noisyrec.config.lookup import model_named
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.config.source import FILTERS
from noisyrec.config.validate import is_plain, validate
from noisyrec.values import Settings

_ALL_ROWS = {"threshold": "none", "min_user_interactions": 0, "min_item_interactions": 0}
# A split needs three rows. The paper's 20 would drop the light users whom a study asks about.
MIN_USER_INTERACTIONS = 3
_POSITIVES = _ALL_ROWS | {"threshold": "mean", "min_user_interactions": MIN_USER_INTERACTIONS}
_AS_PUBLISHED = {"min_user_interactions": 20}


def filters(config: Config, dataset: str, protocol: str) -> dict[str, Any]:
    """Return the filters: the source's own, else the dataset's, else the protocol's defaults."""
    chosen = config.source(dataset).model_dump(include=FILTERS, exclude_none=True)
    return _default_filters(config, dataset, protocol) | chosen


def _default_filters(config: Config, dataset: str, protocol: str) -> dict[str, Any]:
    if not PROTOCOLS[protocol].positives_only or config.source(dataset).train:
        return _ALL_ROWS
    if dataset in DATASETS:
        return _POSITIVES | _AS_PUBLISHED | DATASETS[dataset].pruning
    # A cut in time takes no rows from a user, so one row is enough.
    return _POSITIVES | ({"min_user_interactions": 0} if protocol == "temporal" else {})


def published_counts(config: Config, dataset: str, protocol: str) -> dict[str, int]:
    """Return the sizes that preprocessing should give, where those are known."""
    defaults = _default_filters(config, dataset, protocol)
    if dataset not in DATASETS or filters(config, dataset, protocol) != defaults:
        return {}
    if PROTOCOLS[protocol].by_time or config.source(dataset).row_filter():
        return {}
    known = DATASETS[dataset]
    counts = known.positives if PROTOCOLS[protocol].positives_only else known.whole
    return dict(zip(("users", "items", "interactions"), counts, strict=False))


def protocol_settings(config: Config, dataset: str, protocol: str) -> dict[str, Any]:
    key = PROTOCOLS[protocol].key
    settings, preset = getattr(config, key), getattr(DATASETS.get(dataset), key, {})
    return settings.model_dump() | preset | settings.model_dump(exclude_unset=True)


def hyperparameters(config: Config, dataset: str, model: str) -> dict[str, Any]:
    """Return the model's defaults, overridden by the dataset's presets and then by the config."""
    schema, twin = model_named(model).schema, model_named(model).abilities.same_as
    known = DATASETS[dataset].presets if dataset in DATASETS else presets.OWN_DATA
    preset = known.get(model, {})
    if twin:
        ours = validate(model_named(twin).schema, known[twin]).model_dump()
        preset = {key: value for key, value in ours.items() if key in schema.model_fields}
    return _with_chosen(schema, preset, _chosen(config, dataset, model))


def private_hyperparameters(config: Config, dataset: str, model: str) -> dict[str, Any]:
    """Return the settings of the model's private training, to which no preset applies."""
    private = model_named(model).private
    return _with_chosen(private.schema, {}, _chosen(config, dataset, model)) if private else {}


def _with_chosen(
    schema: type[Settings], preset: dict[str, Any], chosen: dict[str, Any]
) -> dict[str, Any]:
    own = {key: value for key, value in chosen.items() if key in schema.model_fields}
    settings = validate(schema, preset | own)
    # A default such as `torch.relu` stays in the model's code, which the digest covers.
    return settings.model_dump(include={key for key, value in settings if is_plain(value)})


def untuned(config: Config, dataset: str, model: str) -> dict[str, Any]:
    """Return the hyperparameters that tuning does not choose."""
    tuned = next(iter(candidates(config, dataset, model)), {})
    values = hyperparameters(config, dataset, model)
    return {key: value for key, value in values.items() if key not in tuned}


def _chosen(config: Config, dataset: str, model: str) -> dict[str, Any]:
    for_dataset = config.hyperparameters.get(dataset, {}).get(model, {})
    return config.hyperparameters.get(model, {}) | for_dataset


def candidates(config: Config, dataset: str, model: str) -> list[dict[str, Any]]:
    """Return the points of the model's tuning grid, in an order that ignores the config's.

    A hyperparameter that the config sets is left out of the default grid.
    """
    grid = config.tuning.get(model, {})
    if grid == "default":
        chosen = _chosen(config, dataset, model)
        grid = {key: row for key, row in presets.GRIDS[model].items() if key not in chosen}
    if not grid:
        return []
    schema, keys = model_named(model).schema, sorted(grid)
    points = [
        validate(schema, dict(zip(keys, values, strict=True))).model_dump(include=set(keys))
        for values in product(*(grid[key] for key in keys))
    ]
    return [point for _, point in sorted({repr(point): point for point in points}.items())]
