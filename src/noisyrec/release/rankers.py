"""From a trained model to the arrays that its release serves."""

from typing import Any


def ranker_of(model: Any) -> Any:
    return model.ranker
