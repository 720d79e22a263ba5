from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import pytest
import yaml


@pytest.fixture(scope="module")
def _parsed_once():
    """RecBole parses its own defaults again for each model, which takes a third of the time."""
    parsed = cache(yaml.load)
    with pytest.MonkeyPatch.context() as patch:
        quick = SimpleNamespace(
            FullLoader=yaml.FullLoader, load=lambda text, Loader: deepcopy(parsed(text, Loader))
        )
        patch.setattr("recbole.config.configurator.yaml", quick)
        yield
