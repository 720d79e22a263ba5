"""The schema of a model's hyperparameters or a mechanism's parameters, read from its signature."""

import inspect
from collections.abc import Iterable
from typing import Annotated, Any, get_args, get_origin

from pydantic import Field, create_model

from noisyrec.values import AnyReal, Settings, Whole

_KINDS: dict[Any, Any] = {bool: bool, int: Whole, float: AnyReal, str: str}


def schema_of(code: Any, parameters: Iterable[inspect.Parameter]) -> type[Settings]:
    fields: dict[str, Any] = {
        one.name: (
            _kind(one, code),
            ... if one.default is one.empty else Field(default=one.default, validate_default=True),
        )
        for one in parameters
    }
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
    return _KINDS.get(type(parameter.default), Any)


def _evaluated(annotation: Any, code: Any) -> Any:
    for owner in getattr(code, "__mro__", [code]) if isinstance(annotation, str) else ():
        try:
            return eval(annotation, vars(inspect.getmodule(owner)))
        except Exception:
            continue  # It names something that is imported only for type checkers.
    return annotation


def _has_constraints(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated or any(map(_has_constraints, get_args(annotation)))
