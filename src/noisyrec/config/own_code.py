"""A user's own model or mechanism, which a config names as `module:Name`."""

import inspect
import traceback
from functools import cache
from typing import Any

from pydantic import Field, create_model

from noisyrec import units
from noisyrec.config.names import MECHANISMS, MODELS, Mechanism, Model
from noisyrec.config.values import AnyReal, Settings, Whole
from noisyrec.errors import UserError, unknown

_KINDS: dict[Any, Any] = {bool: bool, int: Whole, float: AnyReal, str: str}


def is_own(name: str) -> bool:
    return ":" in name


@cache
def model_named(name: str) -> Model:
    if not is_own(name):
        return MODELS[name]
    learner = _load(name)
    if not (inspect.isclass(learner) and hasattr(learner, "scores")):
        raise UserError(f"{name} should be a class with a method `scores`. See docs/extending.md.")
    feedback = getattr(learner, "feedback", None)
    if feedback not in (None, "ratings", "counts"):
        raise UserError(f"{name}: `feedback` should be 'ratings' or 'counts', not {feedback!r}.")
    schema = _settings_of(name, learner)
    deterministic = bool(getattr(learner, "deterministic", False))
    return Model(lambda: schema, name, feedback=feedback, deterministic=deterministic)


def mechanism_named(name: str) -> Mechanism:
    if not is_own(name):
        return MECHANISMS[name]
    try:
        inspect.signature(_load(name)).bind("rows", "epsilon", "random")
    except TypeError:
        raise UserError(f"{name} should be a function of (rows, epsilon, random).") from None
    return Mechanism(name)


def _load(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    if not all(word.isidentifier() for word in [*module_name.split("."), attribute]):
        raise UserError(
            f"{name!r}: write `module:Name`, such as mine:Model for a class in mine.py."
        )
    try:
        module = units.load_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise UserError(
                f"{name}: there is no module {module_name!r}. Put it in the working folder, "
                "beside the config, or on PYTHONPATH."
            ) from None
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = (
            "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
        )
        raise UserError(
            f"{name}: importing it raised {type(error).__name__}: {error}{place}"
        ) from None
    if not hasattr(module, attribute):
        public = [found for found in vars(module) if not found.startswith("_")]
        raise UserError(f"{name}: {unknown('name', attribute, public)}")
    return getattr(module, attribute)


def _settings_of(name: str, learner: type) -> type[Settings]:
    """The constructor's parameters after `rows` and `random`, each of the type of its default."""
    parameters = list(inspect.signature(learner).parameters.values())
    if len(parameters) < 2 or any(extra.default is extra.empty for extra in parameters[2:]):
        raise UserError(
            f"{name} should be built as (rows, random, ...), with a default for each further "
            "parameter. See docs/extending.md."
        )
    fields: dict[str, Any] = {
        extra.name: (
            _KINDS.get(extra.annotation, _KINDS.get(type(extra.default), Any)),
            Field(default=extra.default, validate_default=True),
        )
        for extra in parameters[2:]
    }
    return create_model("OwnSettings", __base__=Settings, **fields)
