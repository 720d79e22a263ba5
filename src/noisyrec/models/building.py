"""Loading a model's class, and constructing it with the inputs that it asks for."""

import copy
import inspect
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from noisyrec.loading import load, parameters_of
from noisyrec.models.contract import Model, RankerModel
from noisyrec.models.scores import Scorer
from noisyrec.serving.histories import Histories

# What a constructor may ask to know of the items.
ITEM_INPUTS = ("items", "features", "feature_columns")
# What it may ask to know of the rows' times. With a default of None, it can do without.
TIME_INPUTS = ("ages", "histories")
Built = TypeVar("Built", bound=Model)


def model_class(reference: str) -> type[Model]:
    """Load the class that `module:Class` names, as a subclass of `Model`."""
    found = load(reference)
    return found if issubclass(found, Model) else _adapted(found)


@cache
def _adapted(plain: Any) -> type[Model]:
    """Make a model of any class with `scores`. Only the four names below are read from it."""

    class Adapted(Model):
        __signature__ = inspect.signature(plain)
        deterministic = bool(getattr(plain, "deterministic", False))
        feedback = getattr(plain, "feedback", None)
        reads_other_users = bool(getattr(plain, "reads_other_users", True))

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            self._fitted = plain(*arguments, **settings)

        def alternatives(self) -> Iterator[tuple[Mapping[str, Any], Scorer]]:
            own = getattr(self._fitted, "alternatives", None)
            yield from own() if own else [({}, self._fitted)]

    return Adapted


def build(
    model: type[Built],
    rows: csr_array,
    random: np.random.Generator,
    hyperparameters: Mapping[str, Any],
    histories: Histories | None = None,
    **inputs: Any,
) -> Built:
    """Construct a model with those `inputs` that it asks for, and copies of the data to keep."""
    inputs |= {"histories": histories, "ages": histories.ages if histories else None}
    asked = {name: inputs[name] for name in asked_for(model)}
    asked |= {name: asked[name].copy() for name in ITEM_INPUTS if name in asked}
    asked |= {name: copy.deepcopy(asked[name]) for name in TIME_INPUTS if name in asked}
    constructor: Any = model
    return constructor(rows.copy(), random, **hyperparameters, **asked)


def scorer_for(trained: Any, model: type[Model], histories: Histories) -> Scorer:
    """Return a scorer of these histories, which gets their ages if the model asks for such."""
    own, asked = copy.deepcopy(histories), asked_for(model)
    if "histories" in asked or issubclass(model, RankerModel):
        return trained.for_profiles(own)
    return trained.for_profiles(own.rows, *([own.ages] if "ages" in asked else []))


def asked_for(model: type[Model]) -> list[str]:
    """Return the constructor's parameters that we fill in, as against its hyperparameters."""
    return [
        name
        for name, one in parameters_of(model, 2).items()
        if one.default is one.empty or (name in TIME_INPUTS and one.default is None)
    ]


def reads_ages(model: type[Model]) -> bool:
    return not set(TIME_INPUTS).isdisjoint(asked_for(model))


def needs_ages(model: type[Model]) -> bool:
    parameters = parameters_of(model, 2).values()
    return any(one.name in TIME_INPUTS and one.default is one.empty for one in parameters)


def reads_items(model: type[Model]) -> bool:
    return not set(ITEM_INPUTS).isdisjoint(asked_for(model))


def with_tuning(
    model: type[Model], settings: Mapping[str, Any], tuned: str | None
) -> dict[str, Any]:
    """Return the settings with those that were chosen in the folder `tuned`, if there is one.

    Tuning is done without DP, so a private model takes only the settings that it has too.
    """
    chosen = json.loads(Path(tuned, "choice.json").read_text()) if tuned else {}
    names = parameters_of(model, 2) if model.units else chosen
    return {**settings, **{name: chosen[name] for name in chosen if name in names}}
