import re

import numpy as np
import pytest
from samples import ROOT, random_rows, score_everyone

from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.replay import replay_check

[EXAMPLE] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/central-dp.md").read_text(), re.S)


@pytest.mark.parametrize("unit", ["user", "interaction"])
def test_the_documented_model_is_private_and_finds_the_popular_item(unit, folder, monkeypatch):
    (folder / "documented.py").write_text(EXAMPLE)
    monkeypatch.syspath_prepend(folder)
    from documented import PrivatePopular

    def train(rows, valid, budget):
        return PrivatePopular(rows, np.random.default_rng(0), budget=budget)

    rows = random_rows(300, 10, np.where(np.arange(10) == 4, 0.9, 0.1))
    model = train(rows, None, Budget(1, 1e-5, unit, np.random.default_rng(0)))
    assert (score_everyone(model.for_profiles(rows), rows).argmax(axis=1) == 4).all()
    assert 0.99 < replay_check(train, rows, rows, 1, 1e-5, unit, 0) <= 1
