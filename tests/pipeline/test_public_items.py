"""What a study does with the `items` file, and with models that read no other user."""

import json
import math

import pandas as pd
import pytest
from inprocess import plan, run
from samples import examples, orders, real_data

from noisyrec.errors import UserError
from noisyrec.pipeline.cache.execute import run_job

ITEMS = pd.DataFrame({"item": sorted(set(orders()["item"]))})
ITEMS = ITEMS.assign(brand=[f"b{row % 4}" for row in ITEMS.index], price=ITEMS.index, sales=1)


def study(features=None, **more):
    source = {"path": "orders.csv", "items": "items.csv", "threshold": "none"}
    source["features"] = features or {"brand": "category"}
    return {"datasets": ["shop"], "sources": {"shop": source}} | more


@pytest.fixture(autouse=True)
def _items(shop):
    ITEMS[::-1].to_csv("items.csv", index=False)


def test_other_features_retrain_only_the_models_that_read_them():
    models = {"models": ["EASE", "Content", "Hybrid"]}
    run("train", **study(**models))
    again = run("train", **study({"brand": "category", "price": "number"}, **models))
    assert [label.split()[3] for label in again.labels("train")] == ["Content", "Hybrid"]


def test_an_item_without_a_row_or_a_value_is_counted_and_still_ranked():
    gaps = ITEMS.assign(brand=ITEMS["brand"].mask(ITEMS.index > 56))[2:]
    gaps.to_csv("items.csv", index=False)
    found = run(**study(models=["Hybrid"]))
    [row] = found.table("datasets").itertuples()
    assert (row.items_without_features, row.items_with_empty_feature) == (2, 3)
    assert "lacks 2, and has an empty feature for 3" in row.warning
    assert set(found.files("recommendations")[0]["item"]) == set(ITEMS["item"])


def test_a_plug_in_gets_the_declared_columns_in_the_order_of_its_matrix(shop):
    (shop / "mine.py").write_text(
        "import numpy as np\n"
        "class Dear:\n"
        "  def __init__(s, rows, random, items, features):\n"
        "    assert list(items) == ['item', 'price'] and features.shape[0] == rows.shape[1]\n"
        "    s.prices = items['price'].to_numpy(float)\n"
        "  def scores(s, users): return np.tile(s.prices, (len(users), 1))\n"
    )
    found = run("recommend", **study({"price": "number"}, models=["mine:Dear"]))
    lists = found.stored("recommend", "recommendations.parquet")
    assert (lists["score"] == lists["item"].map(ITEMS.set_index("item")["price"])).all()


def test_only_a_model_that_really_reads_no_other_user_has_an_epsilon_of_0(shop):
    [honest] = [one for one in examples("features.md") if "reads_other_users" in one]
    leaky = honest.replace("SameBrand", "Leaky").replace("(float)", "(float) * rows.sum(axis=0)")
    (shop / "mine.py").write_text(honest + leaky)
    found = run(**study(models=["Content", "mine:SameBrand", "mine:Leaky"], audit={"trials": 10}))
    privacy = found.table("privacy").set_index("model")
    assert privacy["user_epsilon"].to_dict() == {
        **{"Content": 0, "mine:SameBrand": 0, "mine:Leaky": math.inf}
    }
    assert set(privacy["mechanism"]) == {"none"}
    assert privacy["worst_audited_epsilon"]["Content"] == 0
    assert set(found.table("options")["model"]) >= {"Content", "mine:SameBrand"}
    notices = json.loads((found.folder / "provenance.json").read_text())["notices"]
    assert any("depend on other users' rows" in notice for notice in notices)


def test_a_private_model_is_reported_at_what_it_spent(shop):
    (shop / "mine.py").write_text(examples("central-dp.md")[0].replace("share=1", "share=0.25"))
    more = {"mechanisms": ["central-user"], "epsilons": [1], "audit": {"trials": 10}}
    [row] = run(**study(models=["mine:Popular"], **more)).table("privacy").itertuples()
    # Twice the noise of ε = 1.
    assert [row.guaranteed_epsilon, row.user_epsilon] == pytest.approx([0.469] * 2, abs=0.002)


def test_the_tails_recall_counts_only_the_tails_items():
    found = run("evaluate", **study(models=["Pop-B", "Content"]))
    assert found.mean("recall_tail") < found.mean("recall") / 2
    assert found.mean("recall_tail", 1) > found.mean("recall_tail")


@pytest.mark.parametrize("name", ["ml-100k", "ml-1m"])
def test_movielens_brings_its_genres_and_year(name):
    source = {"sources": {name: {"path": str(real_data(name))}}}
    [job] = plan(datasets=[name], models=["Content"], **source).jobs("features")
    run_job(job)
    toy_story = pd.read_parquet(f"{job.folder}/items.parquet").set_index("item").loc["1"]
    assert toy_story.str.lower().to_dict() == {
        "genres": "animation|children's|comedy",
        "year": "1995",
    }


def test_a_mistake_in_features_gets_a_message():
    with pytest.raises(UserError, match="Did you mean 'brand'"):
        run(**study({"brnad": "category"}, models=["Content"]))
    with pytest.raises(UserError, match="names columns of `items`"):
        plan(
            datasets=["s"],
            models=["EASE"],
            sources={"s": {"path": "orders.csv", "features": {"a": "text"}}},
        )
