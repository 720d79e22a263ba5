"""Randomized response, the audit, and what the server may know."""

import math
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from inprocess import plan, run
from samples import matrix, orders, pair_set, random_rows
from scipy import stats

from noisyrec.errors import UserError
from noisyrec.plan.execute import run_job
from noisyrec.privacy import one_bit
from noisyrec.privacy import randomized_response as flips
from noisyrec.privacy.audit import Audited, audit, background

RR = "randomized-response"
SHOP = {
    "datasets": ["shop"],
    "sources": {"shop": {"path": "orders.csv", "min_user_interactions": 5}},
}


@pytest.mark.parametrize("epsilon", [0, 1, 4])
def test_every_cell_flips_at_the_formulas_rate(epsilon, monkeypatch):
    monkeypatch.setattr(flips, "DRAWS_AT_ONCE", 1000)
    rows, q = matrix(np.tile([1, 0, 0, 1, 0], (40_000, 1))), 1 / (math.exp(epsilon) + 1)
    changed = (
        flips.randomized_response(rows, epsilon, np.random.default_rng(0)).toarray()
        != rows.toarray()
    )
    np.testing.assert_allclose(changed.mean(0), q, atol=4 * math.sqrt(q / 40_000))
    assert (changed[:, 0] & changed[:, 1]).mean() == pytest.approx(q * q, abs=4 * q / 200)


def test_the_first_and_last_cells_flip_too_and_a_huge_epsilon_flips_none():
    random = np.random.default_rng(0)
    seen = sum(flips.randomized_response(matrix([[0, 0]]), 0, random).toarray() for _ in range(400))
    np.testing.assert_allclose(seen, 200, atol=35)
    rows = random_rows(20, 20)
    for epsilon in (50, 700, 1e6):
        assert (flips.randomized_response(rows, epsilon, random) != rows).nnz == 0


def test_the_audited_epsilon_by_hand():
    def upper(errors):
        return stats.binomtest(errors, 1000).proportion_ci(0.95).high

    assert Audited(10, 300, 1000).epsilon == pytest.approx(math.log((1 - upper(300)) / upper(10)))
    assert Audited(300, 10, 1000).epsilon == Audited(10, 300, 1000).epsilon
    assert Audited(0, 1000, 1000).epsilon == Audited(500, 500, 1000).epsilon == 0
    assert Audited(0, 0, 1000).epsilon_high == math.inf


def audited(mechanism, epsilon):
    others = background(random_rows(200, 100))
    return audit(
        mechanism, epsilon, np.arange(0, 100, 20), others, 100_000, np.random.default_rng(0)
    )


@pytest.mark.parametrize("epsilon", [1, 5])
def test_the_audit_finds_the_nominal_epsilon_of_randomized_response(epsilon):
    assert epsilon - 0.2 < audited(flips.randomized_response, epsilon).epsilon <= epsilon


def test_the_audit_finds_the_analytic_epsilon_of_one_bit():
    expected = one_bit.analytic_epsilon(1, 5, 100)
    assert expected == pytest.approx(1 + math.log(96 / 4))
    found = audited(one_bit.one_bit, 1)
    assert expected - 0.2 < found.epsilon < expected < found.epsilon_high


def test_a_leaky_mechanism_is_caught():
    def adds_too_few(rows, epsilon, random):
        kept = rows.multiply(flips.randomized_response(rows, epsilon, random))
        fakes = flips.randomized_response(rows, epsilon + 1, random) > rows
        return kept + fakes

    assert audited(adds_too_few, 1).epsilon > 1.7


def test_the_audit_is_a_cached_step_that_reaches_the_summary(folder):
    orders().to_csv("orders.csv", index=False)
    study = SHOP | {"mechanisms": ["one-bit", RR], "epsilons": [1], "audit": {"trials": 5000}}
    found = run(**study, models=["Pop-B"])
    assert found.table("audit")["profile"].tolist() == ["small", "median", "large"] * 2
    assert 0.85 < found.value("audited_epsilon", mechanism=RR) < 1.02
    assert found.value("audited_epsilon", mechanism="one-bit") > 2.5
    assert run(**study, models=["II-B"], seeds=[1]).labels("audit") == []


def test_the_original_mask_hides_the_true_history_and_nothing_else(folder):
    orders().to_csv("orders.csv", index=False)
    study = SHOP | {"models": ["ENMF"], "epsilons": [0.1], "training": {"epochs": 2}}
    run(**study)
    found = run(**study, mask="original")
    assert found.labels("train") == []
    split, lists = found.files("split")[1], found.files("recommendations")[1]
    known = split[split["part"].isin(["train", "valid"])]
    assert pair_set(lists) == set(product(known["user"], split["item"])) - pair_set(known)


def test_no_server_side_model_or_reranker_reads_the_true_training_rows(folder):
    """With the perturbed rows in place, the true ones are swapped for others, and nothing moves."""
    orders().to_csv("orders.csv", index=False)
    models = "ENMF LightGCN MultVAE Pop-B II-B UU-B MF-B EASE EASE-debiased recbole.BPR EASE-device"
    study = SHOP | {"models": models.split(), "mechanisms": [RR], "epsilons": [2]}
    study |= {"training": {"epochs": 2}, "rerankers": {"calibrated": [0.8], "xquad": [0.8]}}
    jobs = [job for job in plan(**study).jobs() if RR in job.label and job.rule != "evaluate"]
    [split] = plan(**study).jobs("preprocess")

    def lists():
        for job in jobs[1:]:
            shutil.rmtree(job.folder, ignore_errors=True)
            run_job(job)
        return {
            job.label: pd.read_parquet(job.outputs[0]) for job in jobs if "rank" in job.outputs[-1]
        }

    for job in (split, jobs[0]):
        run_job(job)
    before = lists()
    rows = pd.read_parquet(split.outputs[0])
    is_training = rows["part"] == "train"
    rows.loc[is_training, "item"] = np.roll(rows.loc[is_training, "item"], 7)
    rows.assign(value=1.0).to_parquet(split.outputs[0])
    moved = {label for label, table in lists().items() if not table.equals(before[label])}
    assert len(before) == 3 * 11
    assert moved == {label for label in before if "EASE-device" in label}


@pytest.mark.parametrize(
    ("mechanism", "mask", "warned"),
    [(RR, "perturbed", True), (RR, "original", False), ("one-bit", "perturbed", False)],
)
def test_the_mask_that_gives_away_test_items_among_many_fakes_gets_a_notice(
    folder, mechanism, mask, warned
):
    grid = {"datasets": ["ml-100k"], "models": ["Pop-B"], "epsilons": [2, 1]}
    notices = plan(**grid, mechanisms=[mechanism], mask=mask).notices
    assert ["Set `mask: original`" in notice for notice in notices] == [True] * warned


def test_a_size_that_would_not_fit_is_refused_before_any_work(folder):
    with pytest.raises(UserError, match=r"EASE holds 78,799 x 78,799 arrays.*limit is 64 GB"):
        plan(datasets=["lfm-user-groups"], models=["EASE"], memory_gb=64)
    huge = {"datasets": ["lastfm-360k"], "protocols": ["user-folds"], "models": ["Pop-B"]}
    with pytest.raises(UserError, match=r"flipping 359,347 x 294,015 cells gives about 28,4"):
        plan(**huge, mechanisms=[RR], epsilons=[1], memory_gb=64)

    # The size of own data is known once it is preprocessed.
    orders().to_csv("orders.csv", index=False)
    for attempt in (run, plan):
        with pytest.raises(UserError, match="Prune items with `min_item_interactions`"):
            attempt(**SHOP, models=["EASE"], memory_gb=1e-5)
    assert not list(folder.glob("results/_cache/train/*/model.bin"))
