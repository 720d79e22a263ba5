"""A whole study trains on the card, or on its stand-in, and scores on the CPU."""

import pytest
from inprocess import run
from samples import SHOP

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("model", ["ENMF", "LightGCN", "MultVAE", "recbole.BPR"])
def test_a_study_on_the_card_trains_there_and_recommends(shop, model):
    training = {"epochs": 3, "checkpoint_seconds": 0}
    results = run("recommend", **SHOP, models=[model], device="cuda", training=training)
    assert results.stored("train", "recipe.json")["settings"]["schedule"]["device"] == "cuda"
    assert (results.stored("recommend", "test_ranks.parquet")["rank"] <= 10).any()
