"""Find and check the code behind a name: ours from a table, a user's as `module:Name`."""

import inspect
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from pydantic import create_model

from noisyrec.attacks.names import ATTACKS, SEES, AttackEntry
from noisyrec.config.names import MECHANISMS, METRICS, MODELS
from noisyrec.config.validate import schema_of
from noisyrec.errors import UserError, unknown
from noisyrec.loading import load, load_module, parameters_of
from noisyrec.models.building import ITEM_INPUTS, TIME_INPUTS, asked_for, model_class
from noisyrec.models.contract import Model
from noisyrec.models.epochs import EpochModel
from noisyrec.privacy.mechanisms.mechanism import Traits
from noisyrec.values import Settings

_SEE = "See docs/extending.md."


def is_own(name: str) -> bool:
    return ":" in name


@dataclass(frozen=True)
class ModelEntry:
    """A model's code, the class that says what it can do, and the schema of its settings."""

    code: str
    abilities: type[Model]
    schema: type[Settings]
    # What trains it under central DP.
    private: "ModelEntry | None" = None

    @cached_property
    def whole_schema(self) -> type[Settings]:
        """The schema of all its hyperparameters, with those that only its private training has."""
        bases = (self.schema, self.private.schema) if self.private else (self.schema,)
        return create_model("Hyperparameters", __base__=bases)


@dataclass(frozen=True)
class MechanismEntry:
    code: str
    traits: Traits
    # The parameters that a config may set.
    parameters: Mapping[str, inspect.Parameter]
    needs_groups: bool
    # It has `**parameters`.
    takes_any: bool


def model_named(name: str) -> ModelEntry:
    code = MODELS.get(name, name)
    entry = _model_entry(name, code, _checked_load(code))
    if entry.abilities.units:
        raise UserError(f"{name} needs a budget. List the model whose `private` names it.")
    return entry


@cache
def _model_entry(name: str, code: str, found: Any) -> ModelEntry:
    if not (inspect.isclass(found) and hasattr(found, "scores")):
        raise UserError(f"{name} should be a class with a method `scores`. {_SEE}")
    model = model_class(code)
    if model.feedback not in (None, "ratings", "counts"):
        raise UserError(
            f"{name}: `feedback` should be 'ratings' or 'counts', not {model.feedback!r}."
        )
    inputs = ["epsilon", *ITEM_INPUTS, *TIME_INPUTS]
    if issubclass(model, EpochModel):
        inputs += ["device", "kernels"]
    if model.units:
        inputs.append("budget")
    parameters = parameters_of(found, 2).values()
    if len(inspect.signature(found).parameters) < 2 or any(
        one.default is one.empty and one.name not in inputs for one in parameters
    ):
        raise UserError(
            f"{name} should be built as (rows, random, ...), with a default for each further "
            f"parameter. {_SEE}"
        )
    fixed = [*asked_for(model), "model_config"]  # Pydantic keeps that name, and those with a _.
    settings = [one for one in parameters if one.name not in fixed and one.name[0] != "_"]
    private = (
        _private_entry(name, str(model.private)) if model.private and not model.units else None
    )
    return ModelEntry(code, model, model.schema or schema_of(found, settings), private)


def _private_entry(name: str, code: str) -> ModelEntry:
    found = _checked_load(code)
    if (
        not (inspect.isclass(found) and issubclass(found, Model) and found.units)
        or issubclass(found, EpochModel)  # Stopping early would read rows outside the budget.
        or found.for_profiles is Model.for_profiles
        or "budget" not in parameters_of(found, 2)
    ):
        raise UserError(
            f"{name}: `private` should name a noisyrec.Model that its constructor fits, with "
            "`units`, a parameter `budget` and a method `for_profiles`. See docs/central-dp.md."
        )
    return _model_entry(code, code, load(code))


def mechanism_named(name: str) -> MechanismEntry:
    code = MECHANISMS.get(name, name)
    function = _function(code, "rows", "epsilon", "random")
    parameters = parameters_of(function, 3)
    groups = parameters.get("groups")
    needs_groups = groups is not None and groups.default is groups.empty
    if needs_groups:
        del parameters["groups"]
        if "attribute" not in parameters:
            raise UserError(f"{name} takes `groups`, so it needs a parameter `attribute`. {_SEE}")
    takes_any = any(
        one.kind == one.VAR_KEYWORD for one in inspect.signature(function).parameters.values()
    )
    return MechanismEntry(code, Traits.of(function), parameters, needs_groups, takes_any)


def metric_named(name: str) -> str:
    code = METRICS.get(name, name)
    further = parameters_of(_function(code, "lists", "split"), 2).values()
    if any(one.default is one.empty for one in further):
        raise UserError(f"{name} should be a function of (lists, split). {_SEE}")
    return code


def attack_named(name: str) -> AttackEntry:
    if name in ATTACKS:
        return ATTACKS[name]
    function = _function(name, "rows", "truth", "random")
    seen, further = next(iter(inspect.signature(function).parameters)), parameters_of(function, 3)
    if seen not in SEES or any(one.default is one.empty for one in further.values()):
        raise UserError(
            f"{name} should be a function of (rows, truth, random), with `lists` or `model` in "
            "place of `rows` if it sees those. See docs/attacks.md."
        )
    return AttackEntry({SEES[seen]: name})


def _function(code: str, *arguments: str) -> Any:
    function = _checked_load(code)
    try:
        inspect.signature(function).bind_partial(*arguments)
    except (TypeError, ValueError):
        raise UserError(f"{code} should be a function of ({', '.join(arguments)}).") from None
    return function


def _checked_load(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    if not all(word.isidentifier() for word in [*module_name.split("."), attribute]):
        raise UserError(
            f"{name!r}: write `module:Name`, such as mine:Model for a class in mine.py."
        )
    if module_name == "__main__":
        raise UserError(
            f"{name}: jobs run apart from your script. Move it to a module, as mine.py."
        )
    try:
        module = load_module(module_name)
    except UserError:
        raise
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{module_name}.".startswith(f"{missing}."):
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
