"""Attacks in a study. The example of a user's own is that of docs/attacks.md."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from inprocess import plan, run
from samples import ROOT

from noisyrec.analysis.statistics.attack_summary import summarise
from noisyrec.errors import UserError

RR = "randomized-response"
SOURCE = {"path": "rows.csv", "min_user_interactions": 0}
PLAIN = {"datasets": ["shop"], "sources": {"shop": SOURCE}, "models": ["EASE"]}
STUDY = PLAIN | {"sources": {"shop": SOURCE | {"users": "users.csv"}}}
ALL = ["attribute", "interaction", "user", "relink"]


@pytest.fixture(autouse=True)
def shop(folder):
    """Women have more of the even items. The file of users is in another order than the rows."""
    random, users = np.random.default_rng(0), np.arange(300)
    taste = np.where((users % 3 == 0)[:, None] == (np.arange(120) % 2 == 0), 1, 0.2)
    chances = np.outer(random.uniform(0.3, 1, 300), np.linspace(0.6, 0.1, 120)) * taste
    who, what = np.nonzero(random.random(chances.shape) < chances)
    pd.DataFrame({"user": who, "item": what}).to_csv("rows.csv", index=False)
    people = pd.DataFrame({"user": users, "gender": np.where(users % 3, "M", "F")})
    people[::-1].to_csv("users.csv", index=False)


def overall(found):
    table = found.table("attacks").query("group == 'all'")
    return table.set_index(["model", "mechanism", "attack", "sees", "metric"]).sort_index()


def test_turning_attacks_on_retrains_nothing_and_models_share_those_on_rows():
    study = STUDY | {"models": ["EASE", "Pop-B"], "mechanisms": [RR], "epsilons": [2]}
    study |= {"mask": "original"}
    run("evaluate", **study)
    found = run(**study, attacks=ALL)
    assert {job.rule for job in found.ran} == {"attack", "aggregate"}
    assert not plan(**study).jobs("attack")
    assert sum(" rows " in label for label in found.labels("attack")) == 3 * 2
    assert found.plan.notices == [
        "The attack user is left out under holdout: it needs the protocol new-users."
    ]
    table = overall(found)
    assert table.loc["EASE", "none", "attribute", "rows", "auc"]["ci_low"] > 0.9
    assert table.loc["EASE", "none", "attribute", "list", "auc"]["ci_low"] > 0.9
    assert table.loc["EASE", "none", "relink", "rows", "linked_pct"]["value"] > 90
    for model in study["models"]:
        rates = table.loc[model, RR, "interaction", "rows"]
        assert rates.loc["fpr", "ci_low"] < 1 / (1 + math.exp(2)) < rates.loc["fpr", "ci_high"]
        assert rates.loc["tpr", "ci_low"] < 1 / (1 + math.exp(-2)) < rates.loc["tpr", "ci_high"]
    groups = found.table("attacks").groupby(["model", "mechanism", "attack", "sees", "metric"])
    assert {frozenset(own) for _, own in groups["group"]} == {
        frozenset(
            "all U_low U_high gender=F gender=M activity=low activity=mid activity=high".split()
        )
    }
    assert set(found.table("attacks")["attribute"].dropna()) == {"gender"}


@pytest.mark.parametrize(
    ("protocol", "attack", "mechanisms"),
    [
        ("holdout", "interaction", [RR, "central-interaction", "central-user"]),
        ("new-users", "user", ["central-user"]),
    ],
)
def test_no_attack_beats_a_guarantee_though_it_beats_the_model_without_one(
    protocol, attack, mechanisms
):
    grid = {"protocols": [protocol], "mechanisms": mechanisms, "epsilons": [0.5], "seeds": [0, 1]}
    loose = {"hyperparameters": {"EASE": {"reg_weight": 1}}, "mask": "original"}
    found = run(**PLAIN, **grid, **loose, attacks=[attack])
    rates = overall(found).loc["EASE"].unstack("metric")
    within = rates["ci_low", "tpr"] <= math.exp(0.5) * rates["ci_high", "fpr"] + 1e-5
    assert set(within[within].index.get_level_values("mechanism")) == set(mechanisms)
    assert within.drop("none").all()
    assert ("central-user", attack, "rows") not in rates.index


def test_what_does_not_fit_is_left_out_with_a_notice():
    def notices(study, **more):
        planned = plan(**study | more)
        assert not planned.jobs("attack")
        return " ".join(planned.notices)

    assert "it needs user attributes" in notices(PLAIN, attacks=["attribute"])
    folds = {"protocols": ["item-folds"], "attacks": ["interaction"]}
    assert "needs the protocol holdout or user-folds" in notices(PLAIN, **folds)
    given = {"sources": {"shop": {"train": "rows.csv", "test": "rows.csv"}}}
    assert "drawn at random" in notices(PLAIN, **given, attacks=["interaction"])
    central = plan(**PLAIN, mechanisms=["central-user"], epsilons=[1], attacks=["relink"])
    assert [job.label for job in central.jobs("attack")] == [
        "attack relink rows shop holdout no-DP"
    ]


def test_an_attribute_with_one_value_gives_a_notice_and_no_figure():
    pd.read_csv("users.csv").assign(gender="F").to_csv("users.csv", index=False)
    found = run(**STUDY | {"models": ["Pop-B"]}, attacks=["attribute"])
    assert found.table("attacks").empty
    notices = json.loads((found.folder / "provenance.json").read_text())["notices"]
    assert "The attack attribute has no result" in " ".join(notices)


def test_the_example_of_a_users_own_attack(folder):
    page = (ROOT / "docs" / "attacks.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (folder / "mine.py").write_text(code)
    study = PLAIN | {"models": ["Pop-B"], "attacks": ["mine:heavy_user", "relink"]}
    table = overall(run(**study)).loc["Pop-B", "none", "mine:heavy_user", "list"]
    assert table.loc["auc", "ci_low"] > 0.6
    assert set(table.index) == {"auc", "tpr", "fpr"}

    (folder / "mine.py").write_text(code.replace("np.median(sizes)", "np.mean(sizes)"))
    again = run("attack", **study).labels("attack")
    assert [label.split()[1] for label in again] == ["mine:heavy_user"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("relnk", "unknown attack 'relnk'. Did you mean 'relink'?"),
        ("mine:sees_nothing", "with `lists` or `model` in place of `rows`"),
        ("mine:wants_more", r"should be a function of \(rows, truth, random\)"),
        ("mine:bare_number", "should return `Guesses` or `Successes`, not float"),
    ],
)
def test_a_wrong_attack_gets_one_line(folder, name, message):
    (folder / "mine.py").write_text(
        "def sees_nothing(data, truth, random): ...\n"
        "def wants_more(rows, truth, random, level): ...\n"
        "def bare_number(model, truth, random): return float(model.scores([0]).sum())\n"
    )
    with pytest.raises(UserError, match=message):
        run(**PLAIN | {"models": ["Pop-B"]}, attacks=[name])


@pytest.mark.parametrize(
    ("attack", "protocol"), [("interaction", "holdout"), ("user", "new-users")]
)
def test_hybrid_does_not_blind_the_attacks_by_hiding_a_profiles_own_items(attack, protocol):
    found = run("attack", **PLAIN | {"models": ["Hybrid"]}, attacks=[attack], protocols=[protocol])
    [at] = (at for at, job in enumerate(found.plan.jobs("attack")) if " model " in job.label)
    figures = summarise([found.stored("attack", "figures.parquet", at)], 30)
    assert figures.query("group == 'all' and metric == 'auc'")["ci_low"].item() > 0.55
