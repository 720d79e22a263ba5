"""The kinds of value that settings take."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Settings(BaseModel):
    # By default, pydantic would write an infinite value as null.
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, ser_json_inf_nan="constants"
    )


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return value


def within(least: float, most: float) -> AfterValidator:
    """Refuse a value outside bounds that only a typing slip reaches.

    Pydantic's own message would spell out all the digits of the bounds.
    """

    def check(value: float) -> float:
        if value < least:
            raise ValueError(f"should be at least {least:g}, not {value}")
        if value > most:
            raise ValueError(f"should be at most {most:g}, not {value}")
        return value

    return AfterValidator(check)


# YAML reads `1e-1` as text, which becomes a number here.
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
# Adding 0 turns -0.0 into 0.0, so that equal values are spelled alike in a digest.
AnyReal = Annotated[float, BeforeValidator(_not_a_flag), AfterValidator(lambda value: value + 0.0)]
Real = Annotated[AnyReal, Field(allow_inf_nan=False)]

Count = Annotated[Whole, Field(ge=0)]
# It fits a 64-bit integer.
Size = Annotated[Whole, Field(ge=1), within(1, 1e18)]
# Sizes that memory or time grows with, whatever the data.
Width = Annotated[Whole, Field(ge=1), within(1, 65_536)]
Layers = Annotated[Count, within(0, 100)]
Passes = Annotated[Whole, Field(ge=1), within(1, 100_000)]
# Models compute in float32, and Adam squares a weighted gradient.
Weight = Annotated[Real, Field(ge=0), within(0, 1e12)]
Rate = Annotated[Real, Field(gt=0), within(1e-30, 1e30)]
Seconds = Annotated[Real, Field(ge=0)]
Dropout = Annotated[Real, Field(ge=0, lt=1)]
Share = Annotated[Real, Field(gt=0, lt=1)]
