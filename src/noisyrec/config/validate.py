"""Validating settings against a schema, with one short message for the first mistake."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from noisyrec.errors import UserError, unknown
from noisyrec.values import Settings

Schema = TypeVar("Schema", bound=Settings)


def validate(
    schema: type[Schema], values: Mapping[str, Any], place: Sequence[str] = (), key: str = "key"
) -> Schema:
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
