"""The settings under `report`, which say what the decision may ship."""

from typing import Annotated, Literal

from pydantic import Field

from noisyrec.values import Count, Real, Settings


class ReportSettings(Settings):
    epsilon_axis: Literal["nominal", "audited"] = "nominal"
    tolerated_loss_pct: Annotated[Real, Field(ge=0, le=100)] = 10
    max_epsilon: Annotated[Real, Field(ge=0)] = 10
    trust_server: bool = True
    # Only this goal on popularity bias lets a re-ranker be picked.
    max_popularity_gap: Annotated[Real, Field(ge=0)] | None = None
    min_group_size: Count = 30
