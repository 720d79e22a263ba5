"""The kinds of value that settings take."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return value


# YAML reads `1e-1` as text, and nested --config values are all text: both become numbers here.
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
# Adding 0 turns -0.0 into 0.0, so that equal values are spelled alike in a digest.
AnyReal = Annotated[float, BeforeValidator(_not_a_flag), AfterValidator(lambda value: value + 0.0)]
Real = Annotated[AnyReal, Field(allow_inf_nan=False)]

Count = Annotated[Whole, Field(ge=0)]
Size = Annotated[Whole, Field(ge=1)]
Weight = Annotated[Real, Field(ge=0)]
Rate = Annotated[Real, Field(gt=0)]
Dropout = Annotated[Real, Field(ge=0, lt=1)]
Share = Annotated[Real, Field(gt=0, lt=1)]
