"""Each setting's risk for a whole user, and the noise that it rests on."""

import math

import numpy as np
import pytest
from inprocess import run
from invented import Planted, guarantee_of
from samples import SHOP, examples, orders
from scipy.stats import norm

from noisyrec.privacy.budgets.accounting import Steps, epsilon_of
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.privacy.guarantees.kinds import as_row, from_row
from noisyrec.privacy.guarantees.risk import delta_for, max_tpr_of_steps

RR = "randomized-response"


@pytest.mark.parametrize(
    ("mechanism", "epsilon", "user_epsilon", "max_tpr"),
    [
        ("central-user", 1, 1, 0.0198),
        ("central-user", 4, 4, 0.0805),
        ("central-user", 8, 8, 0.2545),
        ("central-user", 10, 10, 0.3722),
        ("central-interaction", 1, 14.43, 0.638),
        (RR, 1, 100, 1),
        (RR, 4, 400, 1),
        (RR, 1000, 100_000, 1),
        (RR, 0, 0, 0.01),
        ("one-bit", 1, math.inf, 1),
    ],
)
def test_the_risk_for_a_user_with_100_items(mechanism, epsilon, user_epsilon, max_tpr):
    found = guarantee_of(Planted("EASE", mechanism, epsilon))
    assert found.user_epsilon == pytest.approx(user_epsilon, rel=1e-3)
    assert found.max_tpr_at_1pct == pytest.approx(max_tpr, abs=5e-4)
    assert from_row(as_row(found)) == found


def test_group_privacy_holds_for_any_other_model():
    # 100 rows at 0.01 are about one user at 0.01 x 100, where EASE's would be at 0.01 x 10.
    cell = Planted("mine:Model", "central-interaction", 1)
    found, mu = guarantee_of(cell, group_exponent=1), 100 * 0.26805
    assert found.user_epsilon == pytest.approx(mu * (mu / 2 + norm.isf(1e-5)), rel=0.005)


def test_a_proof_that_the_audit_refutes_is_none():
    for cell in (
        Planted("EASE", RR, 1, audited=1.3),
        Planted("EASE", "central-user", 0.1, audited=0.15),
    ):
        found = guarantee_of(cell)
        assert (found.proven, found.user_epsilon, found.max_tpr_at_1pct) == (False, math.inf, 1)
    assert guarantee_of(Planted("EASE", RR, 12, audited=9, no_finite_epsilon=True)).proven


def test_an_unknown_kind_fails():
    with pytest.raises(KeyError):
        from_row(as_row(guarantee_of(Planted("EASE", RR, 1))) | {"trust": "other"})


def test_the_risk_of_a_sampled_step_lies_just_above_the_best_attack():
    steps = Steps(rate=0.25, count=1, multiplier=0.8)
    best = 0.75 * 0.01 + 0.25 * norm.sf(norm.isf(0.01) - 1 / 0.8)
    found = max_tpr_of_steps(0, steps, epsilon_of(0, steps, 1e-5, 4), 1e-5, like=0.8)
    assert best <= found < 1.3 * best


@pytest.mark.parametrize(
    ("units", "delta"), [(500, 1e-5), (100_000, 1e-5), (100_001, 1e-6), (11_156_250, 1e-8)]
)
def test_the_default_delta_is_at_most_one_over_the_protected_units(units, delta):
    assert (delta_for(None, units), delta_for(0.5, units)) == (delta, 0.5)


def test_a_risk_is_never_rounded_down():
    epsilons = [spelled_epsilon(one) for one in (0.25, 10, 14.431, 1234.2)]
    assert epsilons == ["0.25", "10", "14.5", "1,235"]
    assert [spelled_share(one) for one in (0.0198, 0.37221, 1)] == ["2.0%", "37.3%", "100%"]


def test_only_a_model_that_chose_nothing_on_true_rows_is_covered(shop):
    models = ["EASE", "EASE-device", "iALS", "Pop-B"]
    tuning = {"iALS": {"confidence": [2, 4]}}
    found = run(**SHOP, models=models, mechanisms=[RR], epsilons=[2], tuning=tuning)
    table = found.table("privacy")
    assert table["covers_model"].tolist() == [False, True, False, True]
    assert "covers the uploaded rows and not the model" in from_row(table.iloc[0]).summary
    sizes = found.files("split")[0].query("part == 'train'").groupby("user").size()
    assert set(table["profile_items"]) == {math.ceil(sizes.quantile(0.95))}


def test_no_two_central_runs_share_their_noise(shop):
    source = examples("central-dp.md")[0].replace("rows.sum(axis=0), sens", "np.zeros(60), sens")
    for name in ("mine", "other"):
        (shop / f"{name}.py").write_text(source.replace("mine:", f"{name}:"))
    orders()[1:].to_csv("fewer.csv", index=False)
    study = SHOP | {"models": ["mine:Popular"], "mechanisms": ["central-user"], "epsilons": [1]}

    def noise(**changes):
        counts = np.array(
            run("train", **study | changes).stored("train", "released.json", -1)["item_counts"]
        )
        return counts / counts.std()

    others = [
        noise(mechanisms=["central-interaction"]),
        noise(models=["other:Popular"]),
        noise(delta=1e-6),
        noise(sources={"shop": SHOP["sources"]["shop"] | {"path": "fewer.csv"}}),
    ]
    assert max(abs(np.corrcoef(noise(), other)[0, 1]) for other in others) < 0.5
    assert np.array_equal(noise(), noise(delta=1e-5))
