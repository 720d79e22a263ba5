"""What a model of a study is offered by name, whichever way it trains or is checked."""

from typing import Any

import pandas as pd

from noisyrec.data.items.public_items import PublicItems
from noisyrec.data.splits.split import Split
from noisyrec.models.building import reads_items
from noisyrec.models.contract import Model


def offered(
    model: type[Model], data: Split, features: str | None, epsilon: float
) -> dict[str, Any]:
    if not reads_items(model):
        return {"epsilon": epsilon}
    ids = pd.Index(data.index.items.to_pandas())
    return {"epsilon": epsilon, **PublicItems.load(features).inputs(ids)}
