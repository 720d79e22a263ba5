"""Every key of a config, with its type and default."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SkipValidation,
    StringConstraints,
    model_validator,
)

from noisyrec.config.protocols import PROTOCOLS, ProtocolSettings
from noisyrec.config.release import ReleaseSettings
from noisyrec.config.source import Source
from noisyrec.values import AnyReal, Count, Rate, Real, Seconds, Settings, Share, Size

# Each adds a copy of every metric to the tables.
MAX_LENGTHS = 10
# About 8 hours for one audit.
MAX_TRIALS = 10**8
# Tables hold seeds as 64-bit integers.
MAX_SEED = 2**63 - 1
# Below it, the chance of a flip rounds to one half, and removing the noise divides by 0.
MIN_EPSILON = 1e-15
# What Linux allows a folder's name.
MAX_NAME_BYTES = 255


def _once_each(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _ascending(values: list[Any]) -> list[Any]:
    return sorted(set(values))


def _from_weak_to_strong(epsilons: list[float]) -> list[float]:
    if tiny := [epsilon for epsilon in epsilons if 0 < epsilon < MIN_EPSILON]:
        raise ValueError(f"should be 0 or at least {MIN_EPSILON:g}, not {tiny[0]:g}")
    return sorted(set(epsilons) - {math.inf}, reverse=True)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[^._\s/\\{}][^/\\{}]{0,99}", name) or not name.isprintable():
        raise ValueError(
            f"{name!r} cannot name a folder in results/. Set `study:` to a name of up to 100 "
            "characters, without / \\ { or }, that does not start with . or _"
        )
    if (size := len(name.encode())) > MAX_NAME_BYTES:
        raise ValueError(
            f"the name takes {size} bytes in UTF-8, and a folder's may take {MAX_NAME_BYTES}. "
            "Shorten it"
        )
    if found := re.search("<[a-z][a-z0-9_]*>", name):
        raise ValueError(
            f"Snakemake would take {found[0]} in a folder's name for a variable. "
            "Set `study:` to a name without it"
        )
    return name


def _mechanism_entry(entry: Any) -> Any:
    if isinstance(entry, str):
        return entry
    if not (entry and isinstance(entry, dict)) or any(
        not isinstance(given, dict | None) for given in entry.values()
    ):
        raise ValueError(
            f"should list names, or entries like `name: {{key: value}}`, not {entry!r}"
        )
    return {str(name): given or {} for name, given in entry.items()}


# `mechanisms.py` checks the keys and values.
NamedMechanism = Annotated[
    SkipValidation[str | dict[str, dict[str, Any]]], BeforeValidator(_mechanism_entry)
]
AnyNames = Annotated[list[str], AfterValidator(_once_each)]
Names = Annotated[AnyNames, Field(min_length=1)]
Seed = Annotated[Count, Field(le=MAX_SEED)]
Seeds = Annotated[list[Seed], Field(min_length=1), AfterValidator(_ascending)]
Epsilons = Annotated[list[Annotated[AnyReal, Field(ge=0)]], AfterValidator(_from_weak_to_strong)]
Sizes = Annotated[list[Size], BeforeValidator(_as_list), AfterValidator(_once_each)]
DisplayName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
RerankerWeights = Annotated[list[Annotated[Real, Field(ge=0, le=1)]], AfterValidator(_ascending)]


def display_name(names: Mapping[str, str], name: str) -> str:
    """Return what `display_names` calls `name`. A mechanism keeps its parameters behind it."""
    plain, bracket, parameters = name.partition("(")
    if name in names or plain not in names:
        return names.get(name, name)
    return f"{names[plain]} {bracket}{parameters}"


class MechanismScope(Settings):
    """The epsilons and models of one entry of `mechanisms`, which replace the study's."""

    epsilons: Epsilons | None = None
    models: Names | None = None


class TrainingSettings(Settings):
    epochs: Size = 5000
    patience: Count = 50
    checkpoint_seconds: Seconds = 120


class AuditSettings(Settings):
    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 100_000


class ReportSettings(Settings):
    """Says what the decision may ship, and how the report shows it."""

    epsilon_axis: Literal["nominal", "audited"] = "nominal"
    tolerated_loss_pct: Annotated[Real, Field(ge=0, le=100)] = 10
    max_epsilon: Annotated[Real, Field(ge=0)] = 10
    trust_server: bool = True
    # Only this goal on popularity bias lets a re-ranker be picked.
    max_popularity_gap: Annotated[Real, Field(ge=0)] | None = None
    min_group_size: Count = 30


class Config(ProtocolSettings):
    study: Annotated[str, AfterValidator(_folder_name)]
    datasets: Names
    protocols: Names = Field(default=["holdout"])
    models: Names
    mechanisms: list[NamedMechanism] = Field(default=["one-bit"], min_length=1)
    epsilons: Epsilons
    delta: Share | None = None
    # Left out, `check.py` gives a study with a model that trains by epochs fewer.
    seeds: Seeds = Field(default=[0, 1, 2, 3, 4])
    split_seed: Count = 0
    # The lengths of the lists that are measured. A config calls them `k`, and may give just one.
    lengths: Sizes = Field(default=[10], alias="k", min_length=1, max_length=MAX_LENGTHS)
    mask: Literal["perturbed", "original"] = "original"
    decoys: Count = 0
    metrics: AnyNames = Field(default=[])
    rerankers: dict[str, RerankerWeights] = Field(default={})
    rerank_candidates: Size = 100
    attacks: AnyNames = Field(default=[])
    display_names: dict[str, DisplayName] = Field(default={})
    audit: AuditSettings = AuditSettings()
    report: ReportSettings = ReportSettings()
    release: ReleaseSettings = ReleaseSettings()
    training: TrainingSettings = TrainingSettings()
    device: Literal["cpu", "cuda"] = "cpu"
    memory_gb: Rate | None = None
    # A model's name, or a dataset's name and then a model's. `check.py` checks the values.
    hyperparameters: dict[str, dict[str, Any]] = Field(default={})
    tuning: dict[str, Any] = Field(default={})
    sources: dict[str, Source] = Field(default={})

    @model_validator(mode="after")
    def _has_an_audit_for_its_axis(self) -> Self:
        if self.report.epsilon_axis == "audited" and not self.audit.trials:
            raise ValueError("`epsilon_axis: audited` needs the audit. Set `audit.trials` above 0")
        return self

    @property
    def k(self) -> int:
        """The first length, which is that of `recall` and of the decision."""
        return self.lengths[0]

    @property
    def is_by_time(self) -> bool:
        """Whether one of the study's protocols reads the rows' times."""
        return any(one.by_time for name, one in PROTOCOLS.items() if name in self.protocols)

    def source(self, dataset: str) -> Source:
        return self.sources.get(dataset, Source())
