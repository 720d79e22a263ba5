"""The protocol `new-users`, and groups by activity."""

import numpy as np
import pandas as pd
import pytest
from inprocess import run
from samples import SHOP, matrix

from noisyrec.data.matrix import pairs
from noisyrec.data.splits.at_random import new_users
from noisyrec.data.splits.split import PARTS
from noisyrec.errors import UserError

STUDY = SHOP | {"protocols": ["new-users"], "new_users": {"valid": 0.2, "test": 0.3}}


def test_users_are_held_out_whole_and_show_four_fifths_of_their_rows():
    rows = matrix(np.tri(21, 21))  # The first user has one row, and can only train.
    parts = new_users(rows, np.random.default_rng(0), valid=0.1, test=0.25, held_out=0.2)
    counts = pd.crosstab(pairs(rows)[0], np.take(PARTS, parts))
    assert (counts > 0).sum().to_dict() == {"profile": 7, "test": 5, "train": 14, "valid": 2}
    new = counts[counts["train"] == 0]
    assert (new["test"] + new["valid"]).tolist() == np.ceil((new.index + 1) / 5).tolist()
    with pytest.raises(UserError, match="too few to hold some out"):
        new_users(rows[:3], np.random.default_rng(0), valid=0.1, test=0.1, held_out=0.2)


def test_ease_learns_from_the_training_users_and_scores_the_others_from_their_profiles(shop):
    found = run(**STUDY, models=["EASE"], hyperparameters={"EASE": {"reg_weight": 5}})
    split = found.files("split")[0]
    cells = {
        part: pd.crosstab(rows["user"], rows["item"]).reindex(
            columns=split["item"].unique(), fill_value=0
        )
        for part, rows in split.groupby("part")
    }
    inverse = np.linalg.inv(cells["train"].T @ cells["train"] + 5 * np.eye(split["item"].nunique()))
    weights = np.eye(len(inverse)) - inverse / inverse.diagonal()
    expected = (cells["profile"] @ weights).set_axis(cells["train"].columns, axis=1)
    scores = found.files("recommendations")[0].set_index(["user", "item"])["score"]
    np.testing.assert_allclose(scores, expected.stack().reindex(scores.index), atol=1e-5)
    assert set(scores.index.get_level_values("user")) == set(cells["test"].index)

    valid = cells["valid"]
    places = expected.mask(cells["profile"] > 0).loc[valid.index].rank(axis=1, ascending=False)
    recall = (((places <= 10) * valid).sum(axis=1) / valid.sum(axis=1)).mean()
    assert found.value("valid_recall") == pytest.approx(recall)
    assert found.table("runs")["valid_recall"].item() == pytest.approx(recall)


def test_every_model_that_can_score_a_new_profile_takes_part(shop):
    able = "MultVAE Pop-B Mean-E II-B II-E UU-B UU-E iALS EASE-debiased EASE-device".split()
    found = run(
        "evaluate",
        **STUDY,
        models=[*able, "ENMF"],
        mechanisms=["randomized-response", {"central-user": {"models": ["iALS"]}}],
        epsilons=[3],
        training={"epochs": 2},
    )
    jobs = found.plan.jobs("evaluate")
    assert list(dict.fromkeys(job.label.split()[3] for job in jobs)) == able
    for at in range(len(jobs)):
        assert found.stored("evaluate", "per_user.parquet", at)["recall"].mean() > 0
    assert "ENMF is left out under new-users" in " ".join(found.plan.notices)


def test_activity_is_thirds_by_training_rows(shop):
    found = run(**SHOP, models=["Pop-B"])
    rows = found.files("split")[0].query("part == 'train'")["user"].value_counts()
    users = found.table("per_user").set_index("user")
    thirds = rows.groupby(users["activity"]).agg(["min", "max", "size"]).loc[["low", "mid", "high"]]
    assert thirds["size"].tolist() == [14, 13, 13]
    assert thirds[["min", "max"]].stack().is_monotonic_increasing
    low = users.query("activity == 'low'")["recall"].mean()
    assert found.value("recall", "activity=low") == pytest.approx(low)
