"""From the entries of `mechanisms` to the settings of privacy, and each one's models."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from keyword import iskeyword
from typing import Any

from noisyrec.config.lookup import MechanismEntry, mechanism_named
from noisyrec.config.protocols import baselines
from noisyrec.config.schema import Config, MechanismScope
from noisyrec.config.training_mechanisms import TRAINING_MECHANISMS
from noisyrec.config.validate import validate
from noisyrec.errors import UserError, unknown
from noisyrec.privacy.guarantees.kinds import Local
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.values import Settings


def entries(config: Config) -> Iterator[tuple[str, MechanismScope, dict[str, Any]]]:
    """Yield each mechanism's name, its own epsilons and models, and its parameters as written."""
    for entry in config.mechanisms:
        for name, given in ({entry: {}} if isinstance(entry, str) else entry).items():
            scope = {key: given[key] for key in given if key in MechanismScope.model_fields}
            parameters = {key: given[key] for key in given if key not in scope}
            yield name, validate(MechanismScope, scope, ["mechanisms", name]), parameters


def all_models(config: Config) -> list[str]:
    """Return the study's models, those that only a mechanism's entry names, and the baselines."""
    named = (model for _, scope, _ in entries(config) for model in scope.models or ())
    return list(dict.fromkeys([*config.models, *named, *baselines(config.protocols)]))


def privacy_settings(config: Config) -> dict[Privacy, list[str]]:
    """Return each setting of privacy with its models: no DP first, then from weak to strong."""
    found: dict[str, dict[Privacy, list[str]]] = {"": {Privacy(): all_models(config)}}
    for name, scope, given in entries(config):
        epsilons = config.epsilons if scope.epsilons is None else scope.epsilons
        for privacy in _settings(name, given, epsilons, config.delta):
            models = found.setdefault(privacy.label, {}).setdefault(privacy, [])
            models += scope.models or config.models
            if privacy.budget and not privacy.is_forecast and baselines(config.protocols):
                models.append("Trending")
    return {
        privacy: series[privacy]
        for series in found.values()
        for privacy in sorted(series, key=lambda privacy: -privacy.epsilon)
    }


def _settings(
    name: str, given: Mapping[str, Any], epsilons: Sequence[float], delta: float | None
) -> list[Privacy]:
    if name not in TRAINING_MECHANISMS:
        return [
            Privacy(name, epsilon, parameters, unit="interaction", guarantee=Local)
            for parameters, epsilon in product(
                _points(name, mechanism_named(name), given), epsilons
            )
        ]
    guarantee, unit, schema = TRAINING_MECHANISMS[name]
    for key in given.keys() - schema.model_fields.keys():
        valid = [*schema.model_fields, *MechanismScope.model_fields]
        raise UserError(f"mechanisms.{name}: {unknown('key', key, valid)}")
    if 0 in epsilons:
        raise UserError(
            f"mechanisms: {name} needs an epsilon above 0. Give it its own, as in "
            f"`- {name}: {{epsilons: [10, 1]}}`."
        )
    # At its default, a parameter leaves the plain mechanism, with the plain name.
    points = [
        tuple((key, value) for key, value in point if value != schema.model_fields[key].default)
        for point in _grid(f"mechanisms.{name}", schema, given)
    ]
    return [
        Privacy(name, epsilon, point, delta, unit, guarantee)
        for point, epsilon in product(points, epsilons)
    ]


def _points(
    name: str, mechanism: MechanismEntry, given: Mapping[str, Any]
) -> Iterator[tuple[tuple[str, Any], ...]]:
    place = f"mechanisms.{name}"
    for key in given.keys() - mechanism.parameters.keys():
        if mechanism.takes_any and str(key).isidentifier() and not iskeyword(key):
            continue
        valid = [*mechanism.parameters, *MechanismScope.model_fields]
        raise UserError(f"{place}: {unknown('parameter', key, valid)}")
    for key, parameter in mechanism.parameters.items():
        if parameter.default is inspect.Parameter.empty and key not in given:
            raise UserError(f"{place}: it needs `{key}`. Write `- {name!r}: {{{key}: VALUE}}`.")
    return _grid(place, mechanism.schema(given), given)


def _grid(
    place: str, schema: type[Settings], given: Mapping[str, Any]
) -> Iterator[tuple[tuple[str, Any], ...]]:
    """Yield each combination of the parameters, of which any may list several values."""
    axes = {key: row if isinstance(row := given[key], list) else [row] for key in sorted(given)}
    for key, values in axes.items():
        if not values or any(isinstance(value, list | dict) for value in values):
            raise UserError(f"{place}.{key}: should be a number or a text, or a list of those.")
    for chosen in product(*axes.values()):
        point = validate(schema, dict(zip(axes, chosen, strict=True)), [place])
        yield tuple((key, getattr(point, key)) for key in axes)
