"""Central DP in a study's grid."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from inprocess import plan, run
from samples import SHOP, examples, pair_set, two_tastes

from noisyrec.errors import UserError

OWN = {"models": ["mine:Popular"], "epsilons": [1], "audit": {"trials": 10}}


def notices(found):
    return json.loads((found.folder / "provenance.json").read_text())["notices"]


@pytest.fixture
def mine(shop):
    def write(*replacements):
        text = examples("central-dp.md")[0]
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (shop / "mine.py").write_text(text)

    return write


def test_both_kinds_of_privacy_share_a_grid_and_each_states_its_guarantee(folder):
    users, items = sum(two_tastes(1200, 40)).nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)
    study = SHOP | {"models": ["EASE"], "epsilons": [2]}
    found = run(
        **study,
        mechanisms=[
            "one-bit",
            "randomized-response",
            {"central-user": {"epsilons": [8], "models": ["EASE", "iALS", "Pop-B"]}},
            {"central-interaction": {"models": ["EASE", "iALS"]}},
        ],
        hyperparameters={"iALS": {"embedding_size": 2, "private_dimension": 2}},
        audit={"trials": 100},
    )
    table = found.table("privacy").set_index(["model", "mechanism"])
    stated = table[["trust", "unit", "delta", "guaranteed_epsilon"]].round(6)
    assert {key: tuple(row) for key, row in stated.iterrows()} == {
        ("EASE", "one-bit"): ("local", "interaction", 0, math.inf),
        ("EASE", "randomized-response"): ("local", "interaction", 0, 2),
        **{(name, "central-user"): ("central", "user", 1e-5, 8) for name in ("EASE", "iALS")},
        ("EASE", "central-interaction"): ("central", "interaction", 1e-5, 2),
    }
    central = table.query("trust == 'central'")
    assert (central["worst_audited_epsilon"] > 0).all()
    assert (central["worst_audited_epsilon"] <= central["guaranteed_epsilon"]).all()
    assert (central["guaranteed_epsilon"] <= central["epsilon"]).all()
    for model, mechanism in central.index:  # Chance is 0.37.
        assert found.value("recall", model=model, mechanism=mechanism) > 0.8
    assert "Pop-B is left out under central-user: it has no private training." in notices(found)
    assert any("iALS is left out under central-interaction" in one for one in notices(found))
    settings = found.table("hyperparameters").query("model == 'iALS'").set_index("hyperparameter")
    assert settings["value"]["private_dimension (central DP)"] == "2"

    # Whatever the mask, a list leaves out the true history.
    where = "mechanism == 'central-user'"
    known = pair_set(found.files("split", where)[0].query("part != 'test'"))
    central = [{"central-user": {"epsilons": [8]}}]
    again = run("rerank", **study, mechanisms=central, rerankers={"calibrated-niche": [0.5]})
    reranked = again.stored("rerank", "recommendations.parquet", -1)
    for lists in [*found.files("recommendations", where), reranked]:
        assert not known & pair_set(lists)


def test_the_documented_private_model_gets_its_guarantee_once_it_is_checked(mine):
    mine()
    mechanisms = {"mechanisms": ["central-user", "central-interaction"]}
    checked = run(**SHOP, **OWN, **mechanisms).table("privacy")
    assert checked["guaranteed_epsilon"].tolist() == pytest.approx([1, 1])
    unchecked = run(**SHOP, **OWN | {"audit": {"trials": 0}}, mechanisms=["central-user"])
    assert np.isinf(unchecked.table("privacy")["guaranteed_epsilon"]).all()
    assert "no guarantee until the replay check has run" in notices(unchecked)[0]


@pytest.mark.parametrize(
    ("leak", "cause"),
    [
        (("sensitivity=1", "sensitivity=0.2"), "understates a sensitivity"),
        (("sensitivity=1, share=1", "sensitivity=0.9, share=0.5"), "understates a sensitivity"),
        (("share=1)", "share=1) + rows.sum(axis=0)"), "reads rows outside its budget"),
    ],
)
def test_a_model_that_fails_the_replay_check_loses_its_guarantee(mine, leak, cause):
    mine(leak)
    found = run(**SHOP, **OWN, mechanisms=["central-user"])
    assert found.table("privacy")["guaranteed_epsilon"].item() == math.inf
    assert cause in notices(found)[0]


def test_a_large_delta_a_tiny_budget_and_tuning_without_dp_get_notices(shop):
    study = SHOP | {"models": ["iALS"], "mechanisms": ["central-user"], "epsilons": [1e-3]}
    found = run(**study, delta=0.1, tuning={"iALS": {"confidence": [2, 4]}})
    tuned, gave_up, delta = notices(found)
    assert "confidence under central DP comes from tuning without DP" in tuned
    assert "every user gets the list of noisy popularity" in gave_up
    assert "above one over the 40 training users" in delta
    assert 0 < found.value("recall", mechanism="central-user") < 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epsilons": [1, 0]}, "central-user needs an epsilon above 0"),
        ({"delta": 0}, "delta: should be greater than 0"),
        ({"delta": 1}, "delta: should be less than 1"),
        ({"mechanisms": [{"central-user": {"epsilon": [1]}}]}, "Did you mean 'epsilons'?"),
        ({"models": ["mine:PrivatePopular"]}, "needs a budget"),
    ],
)
def test_a_mistake_gets_a_message(mine, changes, message):
    mine()
    with pytest.raises(UserError, match=re.escape(message)):
        plan(**SHOP | OWN | {"mechanisms": ["central-user"]} | changes)


def test_a_setting_that_no_model_reads_gets_a_notice(shop):
    study = SHOP | {"models": ["EASE"]}
    assert plan(**study).notices == []
    idle = {"EASE": {"ridge_share": 0.1}, "shop": {"ENMF": {"embedding_size": 4}}}
    study |= {"hyperparameters": idle, "training": {"epochs": 3}, "temporal": {"test": 0.3}}
    found = plan(**study, delta=1e-6).notices
    assert [notice.partition(" has no effect")[0] for notice in found] == [
        "`hyperparameters` of ENMF",
        "EASE's `ridge_share`",
        "`training`",
        "`delta`",
        "`temporal`",
    ]
