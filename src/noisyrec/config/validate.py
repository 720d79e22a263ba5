"""Check settings against a schema, and make a schema from a model's or a mechanism's signature."""

import inspect
import json
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import AfterValidator, Field, ValidationError, create_model

from noisyrec.errors import UserError, unknown
from noisyrec.values import AnyReal, Settings, Whole

_KINDS: dict[Any, Any] = {bool: bool, int: Whole, float: AnyReal, str: str}
Schema = TypeVar("Schema", bound=Settings)


def validate(
    schema: type[Schema], values: Mapping[str, Any], place: Sequence[str] = (), key: str = "key"
) -> Schema:
    """Return `values` as a `schema`, or raise with one short message for the first mistake."""
    try:
        return schema.model_validate(values)
    except ValidationError as invalid:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        error = min(invalid.errors(), key=lambda error: error["type"] == "missing")
    location, value = error["loc"], error["input"]
    if error["type"] in ("extra_forbidden", "invalid_key"):
        location, name = location[:-1], location[-1]
        problem = unknown(key, name, _keys_at(schema, location))
    elif error["type"] == "missing":
        problem = "is missing. A config needs datasets, models and epsilons (which may be [])."
    elif error["type"] == "value_error":
        problem = f"{error['ctx']['error']}."
    elif error["type"] == "list_type":
        problem = f"should be a list, such as [{'' if value is None else value}]."
    elif error["type"] in ("too_short", "string_too_short"):
        problem = "should not be empty."
    elif error["type"] == "too_long":
        problem = "should list at most {max_length}, not {actual_length}.".format(**error["ctx"])
    elif error["type"] == "string_too_long":
        problem = f"should have at most {error['ctx']['max_length']} characters."
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"should hold `key: value` pairs, not {reprlib.repr(value)}."
    else:
        problem = f"{error['msg'].removeprefix('Input ')}, not {reprlib.repr(value)}."
    where = ".".join([*place, *(step for step in location if isinstance(step, str))])
    raise UserError(f"{where}: {problem}" if where else problem)


def _keys_at(schema: Any, location: Sequence[str | int]) -> list[str]:
    for step in location:
        is_settings = hasattr(schema, "model_fields")
        schema = schema.model_fields[step].annotation if is_settings else get_args(schema)[-1]
    return [field.alias or name for name, field in schema.model_fields.items()]


def schema_of(code: Any, parameters: Iterable[inspect.Parameter]) -> type[Settings]:
    """Return a schema with these parameters of `code`, their types and their defaults."""
    fields: dict[str, Any] = {}
    for one in parameters:
        default = Field(default=one.default, validate_default=is_plain(one.default))
        fields[one.name] = _kind(one, code), ... if one.default is one.empty else default
    return create_model("Parameters", __base__=Settings, **fields)


def _kind(parameter: inspect.Parameter, code: Any) -> Any:
    """Return the type to check: a constrained annotation, or a plain one, or the default's."""
    annotation = _evaluated(parameter.annotation, code)
    if _has_constraints(annotation):
        return annotation
    plain = _KINDS.get(annotation) if isinstance(annotation, type) else None
    # `from __future__ import annotations` must not turn `rank: int = None` into a mistake.
    if plain and parameter.default is not None:
        return plain
    return _KINDS.get(type(parameter.default), Annotated[Any, AfterValidator(_only_plain)])


def is_plain(value: Any) -> bool:
    """Say whether a value can stand in a job's digest and in the stored results."""
    try:
        return isinstance(value, Settings) or bool(json.dumps(value, sort_keys=True))
    except (TypeError, ValueError):
        return False


def _only_plain(value: Any) -> Any:
    if not is_plain(value):
        raise ValueError("should hold only numbers, texts, lists and keys of one kind")
    return value


def _evaluated(annotation: Any, code: Any) -> Any:
    for owner in getattr(code, "__mro__", [code]) if isinstance(annotation, str) else ():
        try:
            return eval(annotation, vars(inspect.getmodule(owner)))
        except Exception:
            continue  # It names something that is imported only for type checkers.
    return annotation


def _has_constraints(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated or any(map(_has_constraints, get_args(annotation)))
