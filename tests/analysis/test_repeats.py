"""Metrics of a study by time, in which users buy again and new items appear."""

import inprocess
import numpy as np
import pandas as pd
import pytest


def test_both_recalls_equal_a_count_from_the_orders_and_the_lists(folder):
    random = np.random.default_rng(0)
    days = random.integers(0, 100, 3000)
    # The catalogue grows with the days, so the last ones have items that training lacks.
    items = (random.random(3000) ** 2 * (20 + days)).astype(int)
    orders = pd.DataFrame({"user": random.integers(0, 80, 3000), "item": items}).astype(str)
    orders["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    orders.to_csv("orders.csv", index=False)
    study = inprocess.run(
        datasets=["shop"],
        sources={"shop": {"path": "orders.csv", "columns": {"time": "time"}, "repeats": True}},
        protocols=["temporal"],
        temporal={"valid": "2024-03-01", "test": "2024-03-21"},
        models=["Pop-B"],
        mechanisms=["central-user"],
        epsilons=[1],
        metrics=["hit_rate"],
    )
    cells = study.table("runs")[["model", "mechanism"]].to_numpy().tolist()
    assert ["Trending", "central-user"] in cells
    before, after = (
        rows[["user", "item"]].drop_duplicates()
        for _, rows in orders.groupby(orders["time"] >= "2024-03-21")
    )
    assert {*after["item"]} - {*before["item"]}
    after["new"] = after.merge(before, how="left", indicator=True)["_merge"].ne("both").to_numpy()
    for model in ("Pop-B", "History", "Trending"):
        [lists] = study.files("recommendations", f"model == '{model}' and mechanism == 'none'")
        rows = after.merge(lists.query("rank <= 10"), how="left").assign(
            hit=lambda rows: rows["rank"].notna()
        )
        expected = {
            "recall": rows.groupby("user")["hit"].mean().mean(),
            "recall_new": rows[rows["new"]].groupby("user")["hit"].mean().mean(),
            "hit_rate": rows.groupby("user")["hit"].any().mean(),
        }
        found = {name: study.value(name, model=model, mechanism="none") for name in expected}
        assert found == pytest.approx(expected)
        assert (expected["recall_new"] == 0) == (model == "History")
    popular = study.table("datasets")["popularity_recall"].item()
    assert popular == pytest.approx(study.value("recall", model="Pop-B"), abs=0.01)
