"""Every key of a config, with its type and default."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WrapValidator, model_validator

from noisyrec.config.values import AnyReal, Count, Real, Settings, Share, Size, Weight


def _once_each(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _from_weak_to_strong(epsilons: list[float]) -> list[float]:
    return sorted(set(epsilons) - {math.inf}, reverse=True)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[^._\s/\\{}][^/\\{}]{0,99}", name) or not name.isprintable():
        raise ValueError(
            f"{name!r} cannot name a folder in results/. Set `study:` to a name of up to 100 "
            "characters, without / \\ { or }, that does not start with . or _"
        )
    return name


def _threshold(value: Any, validate: Any) -> Any:
    try:
        return validate("none" if value is None else value)
    except ValueError:
        raise ValueError(f"should be mean, none or a number, not {value!r}") from None


Names = Annotated[list[str], Field(min_length=1), AfterValidator(_once_each)]
Seeds = Annotated[list[Count], Field(min_length=1), AfterValidator(lambda seeds: sorted({*seeds}))]
Epsilons = Annotated[list[Annotated[AnyReal, Field(ge=0)]], AfterValidator(_from_weak_to_strong)]


class Columns(Settings):
    user: str | None = None
    item: str | None = None
    rating: str | None = None


class Source(Settings):
    path: Path | None = None
    columns: Columns = Columns()
    threshold: Annotated[Literal["mean", "none"] | Real, WrapValidator(_threshold)] = "mean"
    min_user_interactions: Count = 20
    min_item_interactions: Count = 0


class Holdout(Settings):
    valid: Share = 0.2
    test: Share = 0.2

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError("valid + test should be below 1, or nothing is left to train on")
        return self


class Training(Settings):
    epochs: Size = 5000
    patience: Count = 50
    checkpoint_seconds: Weight = 120


class Config(Settings):
    study: Annotated[str, AfterValidator(_folder_name)]
    datasets: Names
    protocols: Names = Field(default=["holdout"])
    models: Names
    mechanisms: Names = Field(default=["one-bit"])
    epsilons: Epsilons
    seeds: Seeds = Field(default=[0, 1, 2])
    split_seed: Count = 0
    holdout: Holdout = Holdout()
    k: Size = 10
    training: Training = Training()
    device: Literal["cpu", "cuda"] = "cpu"
    # A model's name, or a dataset's name and then a model's. `resolve.py` checks the values.
    hyperparameters: dict[str, dict[str, Any]] = Field(default={})
    sources: dict[str, Source] = Field(default={})

    def source(self, dataset: str) -> Source:
        return self.sources.get(dataset, Source())
