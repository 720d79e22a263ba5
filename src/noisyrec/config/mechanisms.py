"""Turn the entries of `mechanisms` into settings of privacy, each with its models."""

from collections.abc import Iterator, Mapping, Sequence
from inspect import Parameter
from itertools import product
from keyword import iskeyword
from typing import Annotated, Any

from pydantic import Field

from noisyrec.config.lookup import mechanism_named
from noisyrec.config.protocols import BASELINES
from noisyrec.config.schema import Config, MechanismScope
from noisyrec.config.validate import schema_of, validate
from noisyrec.errors import UserError, unknown
from noisyrec.loading import load
from noisyrec.privacy.budgets.skellam import DEFAULT_HONEST
from noisyrec.privacy.guarantees.guarantee import Guarantee
from noisyrec.privacy.guarantees.kinds import Central, Distributed, Local
from noisyrec.privacy.guarantees.setting import Privacy, Unit
from noisyrec.values import Real, Settings


class _OfCentral(Settings):
    more_users: Annotated[Real, Field(ge=1, le=1e6)] = 1


class _OfDistributed(Settings):
    honest: Annotated[Real, Field(ge=0.001, le=1)] = DEFAULT_HONEST


# These leave the rows as they are, and add noise while a model trains. Each has its guarantee, what
# that protects, and the parameters that a config may set, which its `Budget` takes by name.
TRAINING_MECHANISMS: dict[str, tuple[type[Guarantee], Unit, type[Settings]]] = {
    "central-user": (Central, "user", _OfCentral),
    "central-interaction": (Central, "interaction", _OfCentral),
    "distributed-user": (Distributed, "user", _OfDistributed),
}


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
    return list(dict.fromkeys([*config.models, *named, *(BASELINES if config.is_by_time else ())]))


def privacy_settings(config: Config) -> dict[Privacy, list[str]]:
    """Return each setting of privacy with its models: no DP first, then from weak to strong."""
    found: dict[str, dict[Privacy, list[str]]] = {"": {Privacy(): all_models(config)}}
    for name, scope, given in entries(config):
        epsilons = config.epsilons if scope.epsilons is None else scope.epsilons
        for privacy in _settings(name, given, epsilons, config.delta):
            models = found.setdefault(privacy.label, {}).setdefault(privacy, [])
            models += scope.models or config.models
            if privacy.budget and not privacy.is_forecast and config.is_by_time:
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
            for parameters, epsilon in product(_grid(name, _schema(name, given), given), epsilons)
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
        for point in _grid(name, schema, given)
    ]
    return [
        Privacy(name, epsilon, point, delta, unit, guarantee)
        for point, epsilon in product(points, epsilons)
    ]


def _schema(name: str, given: Mapping[str, Any]) -> type[Settings]:
    """Return a schema of the `given` parameters alone, so that other defaults go unchecked."""
    mechanism, place = mechanism_named(name), f"mechanisms.{name}"
    for key in given.keys() - mechanism.parameters.keys():
        if mechanism.takes_any and str(key).isidentifier() and not iskeyword(key):
            continue
        valid = [*mechanism.parameters, *MechanismScope.model_fields]
        raise UserError(f"{place}: {unknown('parameter', key, valid)}")
    for key, parameter in mechanism.parameters.items():
        if parameter.default is parameter.empty and key not in given:
            raise UserError(f"{place}: it needs `{key}`. Write `- {name!r}: {{{key}: VALUE}}`.")
    known = mechanism.parameters
    wanted = [known.get(key) or Parameter(key, Parameter.KEYWORD_ONLY) for key in given]
    return schema_of(load(mechanism.code), wanted)


def _grid(
    name: str, schema: type[Settings], given: Mapping[str, Any]
) -> Iterator[tuple[tuple[str, Any], ...]]:
    """Yield each combination of the parameters, of which any may list several values."""
    place = f"mechanisms.{name}"
    axes = {key: row if isinstance(row := given[key], list) else [row] for key in sorted(given)}
    for key, values in axes.items():
        if not values or any(isinstance(value, list | dict) for value in values):
            raise UserError(f"{place}.{key}: should be a number or a text, or a list of those.")
    for chosen in product(*axes.values()):
        point = validate(schema, dict(zip(axes, chosen, strict=True)), [place])
        yield tuple((key, getattr(point, key)) for key in axes)
