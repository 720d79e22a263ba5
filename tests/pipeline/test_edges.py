"""Odd but valid data goes through every kind of model, to the report."""

import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from inprocess import pending, run
from samples import examples, orders, pair_set

from noisyrec.analysis.results.keys import Cell
from noisyrec.pipeline.tables.records import _why_unchanged

MODELS = [
    "ENMF",
    "LightGCN",
    "MultVAE",
    "Pop-B",
    "II-B",
    "II-E",
    "UU-B",
    "UU-E",
    "MF-B",
    "EASE-device",
]


@pytest.mark.parametrize("protocol", ["holdout", "user-folds", "item-folds"])
def test_a_user_with_every_item_users_with_few_and_a_huge_k(folder, protocol):
    everything = pd.DataFrame({"user": "all", "item": orders()["item"].unique(), "rating": 5})
    few = pd.DataFrame({"user": ["one", "two", "two"], "item": ["7", "7", "NA"], "rating": 5})
    pd.concat([orders(), everything, few]).to_csv("orders.csv", index=False)
    study = {
        "datasets": ["shop"],
        "sources": {"shop": {"path": "orders.csv", "min_user_interactions": 0}},
        "protocols": [protocol],
        "user_folds": {"folds": 2},
        "item_folds": {"folds": 2},
        "k": 500,
        "decoys": 20,
        "training": {"epochs": 2},
    }
    for job in run("evaluate", **study, models=MODELS).plan.jobs("recommend"):
        split = pd.read_parquet(f"{job.spec.split}/split.parquet")
        lists = pd.read_parquet(f"{job.folder}/recommendations.parquet")
        known = split[split["part"].isin(["train", "valid"])]
        assert not pair_set(lists) & pair_set(known)
        assert set(lists["item"]) <= set(split["item"])
        assert set(lists["user"]) <= set(split.query("part == 'test'")["user"])
    assert run(**study, models=["ENMF"]).value("recall") == 1


SMALLEST = {
    "datasets": ["tiny"],
    "sources": {"tiny": {"path": "rows.csv", "users": "users.csv", "min_user_interactions": 0}},
    "models": ["II-B", "EASE-debiased"],
    "mechanisms": [
        "randomized-response",
        {"one-bit": {"models": ["Pop-B"]}},
        {"mine:drop_rows": {"spared": 0.5, "models": ["Pop-B"]}},
    ],
    "epsilons": [0],
    "seeds": [0, 1],
    "rerankers": {"xquad": [1]},
    "audit": {"trials": 10},
}


@pytest.fixture(scope="module")
def smallest(tmp_path_factory):
    """Three users, one attribute that only one of them has, and an epsilon that leaves nothing."""
    with chdir(tmp_path_factory.mktemp("smallest")), patch.object(sys, "path", list(sys.path)):
        rows = pd.DataFrame({"user": [*"aaabbbccc"], "item": [*"123234345"]})
        rows.to_csv("rows.csv", index=False)
        Path("users.csv").write_text("user,model,empty\na,_x,\n")
        Path("mine.py").write_text("\n\n".join(examples("extending.md")))
        return run("report", **SMALLEST)


def test_the_smallest_study_has_a_report(smallest):
    users, folder = smallest.table("per_user"), smallest.folder
    assert users["user_model"].tolist().count("_x") == len(smallest.table("runs"))
    assert "nan" not in (folder / "report.html").read_text().partition("<img")[0].split()
    assert "spared=0.5" in (folder / "tables" / "table5_user_groups.md").read_text()


@pytest.mark.parametrize("exhibit", [*map("table{}".format, range(1, 6)), "figure1", "figure2"])
def test_each_of_the_papers_exhibits_comes_in_three_formats(smallest, exhibit):
    formats = {".csv", ".md", ".tex"} if "table" in exhibit else {".png", ".pdf", ".svg"}
    assert {file.suffix for file in smallest.folder.glob(f"*/{exhibit}_*")} == formats


@pytest.mark.parametrize("pattern", ["report.html", "tables/*.csv", "figures/*.png"])
def test_a_cut_report_and_a_deleted_table_or_figure_are_noticed(smallest, folder, pattern):
    shutil.copytree(smallest.root, folder, dirs_exist_ok=True)
    assert pending(**SMALLEST) == []
    file = next(Path("results/s").glob(pattern))
    os.truncate(file, 500) if file.suffix == ".html" else file.unlink()
    assert pending(**SMALLEST) == ["report"]


def test_a_re_ranker_that_changes_nothing_names_all_the_candidates_that_it_had():
    cell = Cell("shop", "holdout", "EASE", reranker="xquad", reranker_weight=1)
    config = {"rerank_candidates": 100, "k": 10, "lengths": [10, 200]}
    assert "no user's top 200" in _why_unchanged(cell, [{"changeable": False}], config)
