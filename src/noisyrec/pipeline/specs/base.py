"""What all specs share."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, TypeVar, dataclass_transform

# The folder of another job. It ends in that job's digest, and so stands for its whole recipe.
Folder = str
Kind = TypeVar("Kind")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def frozen(kind: type[Kind]) -> type[Kind]:
    return dataclass(frozen=True, kw_only=True)(kind)


class Spec:
    """The settings of one job of a step. A field with `compare=False` cannot change a result."""

    step: ClassVar[str]
    # What the step writes into its folder in the cache.
    outputs: ClassVar[tuple[str, ...]] = ()
    # Whether it needs the `model.bin` of the trainings that it names.
    reads_model: ClassVar[bool] = False


def recipe_of(value: Any) -> dict[str, Any]:
    """Return the fields of a spec that can change a result. It serves `json.dumps` as `default`."""
    assert is_dataclass(value), value
    return {one.name: getattr(value, one.name) for one in fields(value) if one.compare}
