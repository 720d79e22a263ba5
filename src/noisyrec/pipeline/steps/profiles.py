"""Which rows a stored model scores its users from."""

from pathlib import Path
from typing import Any

from noisyrec.data.splits.split import Split
from noisyrec.models.scores import Scorer
from noisyrec.pipeline.specs.models import Recommend


def for_split(trained: Any, data: Split, spec: Recommend) -> Scorer:
    """A scorer of all the split's users. New ones show their profile as all others do."""
    if spec.true_profiles:
        return trained.for_profiles(data.known())
    if not data.is_new.any():
        return trained
    stored = (
        data.known_values() if spec.with_values else data.training_data(Path(spec.training_data))
    )
    return trained.for_profiles(stored)
