"""The fold protocols, and the demographics study on them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inprocess import plan, run
from samples import orders, pair_set, random_rows, real_data

from noisyrec.data.matrix import lengths, pairs
from noisyrec.data.splits.at_random import item_folds, user_folds
from noisyrec.data.splits.split import TEST, TRAIN, VALID
from noisyrec.errors import UserError

USER_FOLDS = {"folds": 5, "test_rows": 5, "valid": 0, "min_rows": 0, "test_users": None}
SHOP = {"datasets": ["shop"], "sources": {"shop": {"path": "orders.csv"}}}


def held_out(protocol, rows, seed, settings):
    random = np.random.default_rng
    return np.array([protocol(rows, random(seed), fold=f, **settings) == TEST for f in range(5)])


@given(st.integers(0, 99))
def test_each_user_with_rows_to_spare_is_tested_in_one_fold(seed):
    rows = random_rows(40, 30, 0.22, seed)
    users, _ = pairs(rows)
    per_fold = np.array(
        [np.bincount(users, fold, 40) for fold in held_out(user_folds, rows, seed, USER_FOLDS)]
    )
    assert set(per_fold.flat) == {0, 5}
    assert (per_fold.sum(0) == 5 * (lengths(rows) > 5)).all()
    assert np.ptp((per_fold > 0).sum(1)) <= 1


def test_test_users_can_be_a_sample_of_those_with_enough_rows():
    rows = random_rows(200, 30, 0.3)
    settings = USER_FOLDS | {"min_rows": 10, "test_users": 20}
    tested = np.unique(pairs(rows)[0][held_out(user_folds, rows, 0, settings).any(0)])
    assert len(tested) == 20
    assert lengths(rows)[tested].min() >= 10
    with pytest.raises(UserError, match="0 test users with 99 rows or more"):
        held_out(user_folds, rows, 0, settings | {"min_rows": 99})


@given(st.integers(0, 99))
def test_each_item_has_five_rows_held_out_or_all_that_it_has(seed):
    rows = random_rows(25, 30, 0.2, seed)
    folds = held_out(item_folds, rows, seed, {"folds": 5, "test_rows": 5, "valid": 0})
    per_fold = np.array([np.bincount(rows.indices, fold, 30) for fold in folds])
    assert (per_fold.sum(0) == np.minimum(rows.sum(0), 5)).all()
    assert ((per_fold > 0).sum(0) <= 1).all()


def test_validation_rows_come_out_of_the_training_part_alone():
    rows = random_rows(40, 60, 0.3)
    plain, carved = (
        user_folds(rows, np.random.default_rng(0), fold=2, **USER_FOLDS | {"valid": valid})
        for valid in (0, 0.1)
    )
    assert np.array_equal(plain == TEST, carved == TEST)
    users, _ = pairs(rows)
    expected = np.ceil(np.bincount(users, plain == TRAIN) / 10)
    assert np.array_equal(np.bincount(users, carved == VALID), expected)


def test_neural_and_classic_models_share_their_test_rows(folder):
    orders().to_csv("orders.csv", index=False)
    found = run(
        **SHOP,
        protocols=["user-folds"],
        user_folds={"folds": 2},
        models=["Pop-B", "ENMF"],
        training={"epochs": 2},
    )
    classic, neural = (found.files("split", f"model == '{model}'") for model in ("Pop-B", "ENMF"))
    for ours, theirs in zip(classic, neural, strict=True):
        assert pair_set(ours) == pair_set(orders())  # Low ratings too.
        assert (ours["part"] == "test").equals(theirs["part"] == "test")
        assert ("valid" in set(ours["part"]), "valid" in set(theirs["part"])) == (False, True)
    assert found.table("runs")["fold"].tolist() == [0, 1] * 2
    assert found.table("per_user").groupby("model").size().tolist() == [40] * 2


def test_a_deterministic_model_trains_once_without_dp(folder):
    orders().to_csv("orders.csv", index=False)
    quick = {"MF-B": {"learning_rate": 0.05, "passes": 5}}  # So that the seed's order matters.
    found = run(**SHOP, models=["II-B", "MF-B"], seeds=[3, 4], epsilons=[1], hyperparameters=quick)
    trained = [label.split(maxsplit=3)[3] for label in found.labels("train")]
    assert [label for label in trained if "no-DP" in label] == [
        "II-B no-DP",
        "MF-B no-DP seed=3",
        "MF-B no-DP seed=4",
    ]
    assert len(trained) == len(found.labels("evaluate")) == 7
    assert found.value("floor_impacted_pct", model="II-B") == 0
    assert found.value("floor_impacted_pct", model="MF-B") > 0


def test_a_model_that_does_not_fit_is_left_out_with_a_notice(folder):
    orders().rename(columns={"rating": "plays"}).to_csv("orders.csv", index=False)
    study = plan(**SHOP, models=["Pop-C", "Mean-E", "EASE-device"], epsilons=[1])
    assert [job.label for job in study.jobs("train")] == [
        "train shop holdout Pop-C no-DP",
        "train shop holdout EASE-device no-DP",
    ]
    assert study.notices == [
        "Pop-C is left out under one-bit: it needs play counts, and a mechanism gives 0/1 data.",
        "Mean-E is left out on shop: it needs ratings, and that has play counts.",
        "EASE-device is left out under one-bit: it assumes the noise of randomized-response.",
    ]
    with pytest.raises(UserError, match=r"no model can run\. Pop-C is left out on ml-100k"):
        plan(datasets=["ml-100k"], models=["Pop-C"])


def test_ml_1m_has_the_published_figures_for_popularity(folder):
    found = run(
        datasets=["ml-1m"],
        sources={"ml-1m": {"path": str(real_data("ml-1m"))}},
        protocols=["user-folds", "item-folds"],
        # Each user and item is still tested once, and the file is read twice and not ten times.
        user_folds={"folds": 1},
        item_folds={"folds": 1},
        models=["Pop-B"],
    )
    assert found.table("datasets")["test_rows"].tolist() == [5 * 6040, 17_678]
    assert found.table("datasets")["warning"].tolist() == ["", ""]
    assert found.value("mrr_1r", protocol="item-folds") == pytest.approx(0.006, abs=0.0015)
    by_group = {
        group: [
            found.value("mrr", group, column, protocol="user-folds")
            for column in ("value", "users")
        ]
        for group in ("all", "gender=F", "gender=M")
    }
    assert by_group["all"] == [pytest.approx(0.15, abs=0.015), 6040]
    assert (by_group["gender=F"][1], by_group["gender=M"][1]) == (1709, 4331)
    assert by_group["gender=F"][0] < by_group["gender=M"][0]


def test_the_count_models_run_on_lastfm_2k(folder):
    found = run(
        datasets=["lastfm-2k"],
        sources={"lastfm-2k": {"path": str(real_data("lastfm-2k"))}},
        protocols=["user-folds"],
        user_folds={"folds": 1, "test_users": 300},
        models=["Pop-C", "II-C", "MF-C"],
        hyperparameters={"MF-C": {"passes": 5}},
    )
    [counts] = found.table("datasets").to_dict("records")
    assert [counts[name] for name in ("users", "items", "interactions")] == [1892, 17_632, 92_834]
    assert (counts["test_users"], counts["untested_users"]) == (300, 1592)
    assert min(found.value("mrr", model=model) for model in ("Pop-C", "II-C", "MF-C")) > 0.02
