"""What all specs share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, dataclass_transform

# The folder of another job. It ends in that job's digest, and so stands for its whole recipe.
# A job waits for each job whose folder its spec holds.
Folder = str
# Code that a step loads, as `module:attribute`.
Code = str


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Record:
    """Makes each subclass a frozen dataclass, whose fields are given by name."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


class Spec(Record):
    """The settings of one job. A field with `compare=False` cannot change a result."""

    # The name of its rule and of its module in `steps/`, which is that of its class.
    step: ClassVar[str]
    # What the step writes into its folder in the cache.
    outputs: ClassVar[tuple[str, ...]] = ()
    # Whether it needs the `model.bin` of the trainings that it names.
    reads_model: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.step = cls.__name__.lower()


def recipe_of(value: Any) -> dict[str, Any]:
    """Return the fields of a spec that can change a result. It serves `json.dumps` as `default`."""
    assert is_dataclass(value), value
    return {one.name: getattr(value, one.name) for one in fields(value) if one.compare}


def texts_in(value: Record | list[Any]) -> Iterator[str]:
    """Yield each text in a spec's fields, records and lists, but none from another job's spec."""
    for part in value if isinstance(value, list) else vars(value).values():
        if isinstance(part, str):
            yield part
        elif isinstance(part, Record | list) and not isinstance(part, Spec):
            yield from texts_in(part)
