"""`distributed-user`: its arithmetic, its accountant, and its place in a study."""

import math

import numpy as np
import pandas as pd
import pytest
from inprocess import plan, run
from invented import closing_text
from samples import SHOP, examples, matrix, two_tastes
from scipy.stats import ks_2samp

from noisyrec.analysis.results.study import Study
from noisyrec.config.lookup import model_named
from noisyrec.data.items.features import FeatureColumn
from noisyrec.errors import UserError
from noisyrec.models.building import build
from noisyrec.privacy.budgets.budget import ROUNDING
from noisyrec.privacy.budgets.skellam import SkellamBudget, centred
from noisyrec.privacy.checks.replay import replay_check


def budget(epsilon=1, delta=1e-5, unit="user", random=None, users=600, honest=0.5):
    random = random or np.random.default_rng(0)
    return SkellamBudget(epsilon, delta, unit, random, users=users, honest=honest)


@pytest.mark.parametrize(("epsilon", "deviation"), [(1, 4.05), (4, 1.16), (10, 0.54)])
def test_the_honest_users_noise_is_what_the_bound_of_agarwal_et_al_needs(epsilon, deviation):
    needed = budget(epsilon, honest=1).noise() / ROUNDING
    assert needed == pytest.approx(deviation, abs=0.005)
    assert budget(epsilon, honest=0.25).noise() == pytest.approx(2 * ROUNDING * needed)
    # The paper's own bound, for a sum of 10,000 cells.
    l2, orders = SkellamBudget.scale, np.arange(2, 200)
    l1, variance = 100 * l2, (needed * l2) ** 2
    extra = np.minimum(((2 * orders - 1) * l2**2 + 6 * l1) / (4 * variance**2), 1.5 * l1 / variance)
    divergence = orders * l2**2 / (2 * variance) + extra
    each = divergence + np.log(1 - 1 / orders) - np.log(1e-5 * orders) / (orders - 1)
    assert 0.999 * epsilon < each.min() <= epsilon


def test_the_fast_path_has_the_distribution_of_every_users_own_share_modulo_the_bits():
    n_users, cells, random = 12, 20_000, np.random.default_rng(1)
    spending = budget(4, users=n_users)
    parts = np.tile(random.uniform(-1, 0.5, (n_users, 1)), cells)
    fast = spending.release(spending.rounded(parts).sum(axis=0), sensitivity=1, share=1)
    [(sent, bits)], scale = spending.uploads, spending.scale

    # Half of the users together must give the variance that the accountant needs.
    own_variance = (budget(4, honest=1).noise() * scale) ** 2 / (n_users / 2)
    total = np.zeros(cells, np.int64)
    for part in parts:
        up, down = random.poisson(own_variance / 2, (2, cells))
        total = (total + (np.trunc(part * scale).astype(np.int64) + up - down) % 2**bits) % 2**bits
    slow = np.where(total < 2 ** (bits - 1), total, total - 2**bits) / scale
    assert ks_2samp(fast, slow).pvalue > 0.01
    assert fast.mean() == pytest.approx(parts[:, 0].sum(), abs=0.05)
    assert fast.std() == pytest.approx(1.16 * math.sqrt(2), rel=0.02)
    assert (sent, spending.spending_record()["upload_bytes"]) == (cells, cells * bits / 8)


def test_the_sum_is_really_reduced():
    assert centred(np.array([7, 8, -8, -9, 33]), 4).tolist() == [7, -8, -8, 7, 1]
    spending = budget(10, users=2)
    assert abs(spending.release(np.full(1, 1e6), sensitivity=1, share=1)[0]) <= 16


@pytest.mark.parametrize("name", ["Hybrid", "EASE", "iALS"])
def test_our_models_pass_the_replay_check(name):
    rows, features = two_tastes(600, 30)[0], matrix(np.eye(2)[np.arange(30) % 2])

    def train(rows, valid, budget):
        model = model_named(name).private.abilities
        public = {"features": features, "feature_columns": [FeatureColumn("tags", "tags", 0, 2)]}
        return build(model, rows, np.random.default_rng(0), {}, budget=budget, **public)

    assert 1 < replay_check(train, rows, rows, 4, 1e-5, "user", 0, budget) <= 4


def test_without_trust_in_the_server_it_is_shipped_with_what_a_deployment_needs(folder):
    users, items = sum(two_tastes(1200, 40)).nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)
    found = run(
        **SHOP,
        models=["EASE"],
        mechanisms=[{"central-user": {"epsilons": [2]}}, {"distributed-user": {"honest": 0.5}}],
        epsilons=[4],
        attacks=["relink"],
        report={"trust_server": False},
        audit={"trials": 10},
    )
    [row] = found.table("privacy").query("trust == 'distributed'").itertuples()
    assert (row.mechanism, row.unit, row.user_epsilon) == ("distributed-user", "user", 4)
    assert 0 < row.worst_audited_epsilon <= 4 < row.epsilon_at_half_honest
    # The counts, and one triangle of the Gram matrix.
    assert row.rounds == 2
    assert row.upload_bytes == pytest.approx((40 + 40 * 39 / 2) * row.bits / 8, rel=0.1)
    [decision] = found.table("decision").itertuples()
    assert (decision.verdict, decision.mechanism) == ("ship", "distributed-user")
    assert "cryptography is assumed" in closing_text(found.folder)
    assert "noised sums only" in {one.stored for one in Study(found.folder).guarantees.values()}


def test_a_plug_in_takes_part_if_it_rounds_each_users_part(shop):
    study = SHOP | {"models": ["mine:Popular", "EASE"], "mechanisms": ["distributed-user"]}
    study |= {"epsilons": [1], "audit": {"trials": 10}}
    documented = examples("central-dp.md")[0]
    (shop / "mine.py").write_text(documented.replace("rounds_parts = True", "pass"))
    assert "mine:Popular is left out under distributed-user" in plan(**study).notices[0]
    (shop / "mine.py").write_text(documented.replace("budget.rounded(rows)", "rows"))
    with pytest.raises(UserError, match="not made of rounded parts"):
        run(**study)
    (shop / "mine.py").write_text(documented)
    assert run(**study).table("privacy")["user_epsilon"].tolist() == pytest.approx([1, 1])
