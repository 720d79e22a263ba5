"""History and Trending, and all that a study by time does to a model that reads ages."""

import math

import inprocess
import numpy as np
import pandas as pd
import pytest
from samples import matrix

from noisyrec.models.recent import History, PrivateTrending, Trending
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.probes import histories_of
from noisyrec.privacy.checks.replay import replay_check
from noisyrec.serving.histories import Histories

N_USERS, N_ITEMS = 3000, 200


def visits(days_in_fashion, n_users=N_USERS):
    """Over 100 days, five items at a time are in fashion. The last five are items 0 to 4."""
    random = np.random.default_rng(0)
    users, ages = np.repeat(np.arange(n_users), 8), 100 * random.random(8 * n_users)
    in_fashion = (5 * (ages // days_in_fashion) + random.integers(5, size=len(ages))) % N_ITEMS
    others = random.integers(N_ITEMS, size=len(ages))
    return users, np.where(random.random(len(ages)) < 0.6, in_fashion, others).astype(int), ages


def histories(days_in_fashion=3, n_users=N_USERS, in_days=True, older=0):
    users, items, ages = visits(days_in_fashion, n_users)
    return Histories.of_events(users, items, (n_users, N_ITEMS), ages + older, in_days, True)


def trending(past, epsilon=None):
    if epsilon is None:
        return Trending(past.rows, None, histories=past)
    budget = Budget(epsilon, 1e-5, "user", np.random.default_rng(0))
    model = PrivateTrending(past.rows, None, histories=past, budget=budget)
    assert budget.left == pytest.approx(0, abs=1e-9)
    return model


def test_history_orders_a_users_items_by_count_and_age():
    items, ages = [0, 1, 1, 2, 3, 3], [50, 50, 60, 1, 900, 1000]
    past = Histories.of_events([0] * 6, np.array(items), (2, 5), np.array(ages), in_days=True)
    scores = History(past.rows, None, histories=past).scores(np.arange(2))
    assert np.argsort(-scores[0])[:4].tolist() == [2, 1, 0, 3]
    assert scores[0, 0] == pytest.approx((1 + 50 / 30) ** -0.7)
    assert np.isneginf([scores[0, 4], *scores[1]]).all()


@pytest.mark.parametrize("epsilon", [None, 5])
def test_trending_finds_what_is_in_fashion_even_in_an_old_export(epsilon):
    for older in (0, 20):
        counts = trending(histories(older=older), epsilon).item_counts
        assert set(np.argsort(-counts)[:5]) == set(range(5))


def test_trending_keeps_a_longer_memory_where_fashion_lasts():
    fleeting, lasting = (trending(histories(days)).chosen["half_life_days"] for days in (3, 100))
    assert lasting > 3 * fleeting


@pytest.mark.parametrize("in_days", [True, False])
@pytest.mark.parametrize("unit", ["user", "interaction"])
def test_trending_passes_the_replay_check(unit, in_days):
    assert 0.1 < audited(PrivateTrending, unit, in_days) <= 1
    trending(histories(n_users=50, in_days=in_days), 1)


def test_made_up_rows_keep_their_real_events_and_may_have_another_user():
    real = Histories.of_events([0, 0, 0], np.array([0, 0, 1]), (1, 2), [5.0, 3.0, 4.0], True)
    users, items, ages = histories_of(matrix([[1, 0], [0, 1]]), real).events()
    assert (items[users == 0].tolist(), ages[users == 0].tolist()) == ([0, 0], [3, 5])
    assert set(items[users == 1]) == {1}


def audited(model, unit="user", in_days=True):
    real = histories(n_users=120, in_days=in_days)

    def train(rows, valid, budget):
        return model(rows, None, histories=histories_of(rows, real), budget=budget)

    return replay_check(train, real.rows, real.rows, 1, 1e-5, unit, 0)


def now_from_the_latest_row(rows, random, histories, budget):
    return budget.release(np.zeros(1), sensitivity=1, share=1), histories.event_ages.min()


def repeats_beyond_the_bound(rows, random, histories, budget):
    weights = histories.counts / np.sqrt(np.maximum(rows.sum(axis=1), 1))[:, None]
    return budget.release(weights.sum(axis=0), sensitivity=1, share=1)


def test_the_replay_check_finds_leaks_through_time():
    assert audited(now_from_the_latest_row) == math.inf
    assert audited(repeats_beyond_the_bound) > 1.5


SPY = """
class Spy:
    def __init__(self, rows, random, *, ages=None):
        self.score, self.items = float(ages is not None), rows.shape[1]

    def scores(self, users):
        return [[self.score] * self.items] * len(users)
"""


def test_a_study_by_time_with_mechanisms_rerankers_attacks_and_checks(folder):
    users, items, ages = visits(25, n_users=150)
    # Half of the items come late, so each training knows another number of them.
    items += N_ITEMS * (ages < 15) * (np.arange(len(ages)) % 4 == 0)
    times = pd.Timestamp("2024-06-01") - pd.to_timedelta(ages, "D")
    pd.DataFrame({"user": users, "item": items, "time": times}).to_csv("rows.csv", index=False)
    (folder / "mine.py").write_text(SPY)
    found = inprocess.run(
        datasets=["d"],
        sources={"d": {"path": "rows.csv", "repeats": True}},
        protocols=["temporal"],
        models=["mine:Spy"],
        mechanisms=["one-bit", "central-user", "distributed-user"],
        epsilons=[3],
        rerankers={"xquad": [0.5]},
        attacks=["relink"],
        audit={"trials": 200},
    )
    plain = "reranker == 'none' and model == 'mine:Spy'"
    # A local mechanism does not protect times, so the server's model gets none.
    assert [set(one["score"]) for one in found.files("recommendations", plain)] == [{1}, {0}]
    privacy = found.table("privacy").set_index(["model", "mechanism"])
    assert privacy.loc[("History", "none"), "user_epsilon"] == 0
    for mechanism in ("central-user", "distributed-user"):
        assert privacy.loc[("Trending", mechanism), "user_epsilon"] == pytest.approx(3, rel=1e-3)
    history = {"model": "History", "reranker": "none"}
    assert found.value("recall", **history) > 0 == found.value("recall_new", **history)
    assert len(found.table("attacks"))
