"""The settings under `release`, which hold for every release about the same users."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from noisyrec.values import Real, Settings, Share


class ReleaseSettings(Settings):
    # Left out, they are `report.max_epsilon`, and the study's `delta` or else 1e-5.
    total_epsilon: Annotated[Real, Field(ge=0)] | None = None
    delta: Share | None = None
    ledger: Path = Path("ledger.json")
