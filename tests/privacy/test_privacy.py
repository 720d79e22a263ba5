"""Randomized response, and what the server may know."""

import math
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inprocess import plan, run
from samples import SHOP, matrix, orders, pair_set, random_rows
from scipy.sparse import load_npz

from noisyrec.data.splits.split import Split, write_split
from noisyrec.errors import UserError
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.privacy.mechanisms import randomized_response as flips

RR = "randomized-response"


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


def test_the_original_mask_hides_the_true_history_and_nothing_else(folder):
    orders().to_csv("orders.csv", index=False)
    study = SHOP | {"models": ["ENMF"], "epsilons": [0.1], "training": {"epochs": 2}}
    run("train", **study)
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
    study |= {"mask": "perturbed"}  # The other mask is the device's, which knows the true rows.
    study |= {"training": {"epochs": 2}, "rerankers": {"calibrated": [0.8], "xquad": [0.8]}}
    jobs = [job for job in plan(**study).jobs() if RR in job.label and job.rule != "evaluate"]
    [split] = plan(**study).jobs("preprocess")

    def lists():
        for job in jobs[1:]:
            shutil.rmtree(job.folder, ignore_errors=True)
            run_job(job)
        return {
            job.label: pd.read_parquet(job.outputs[0]) for job in jobs if "rank" in job.outputs[-2]
        }

    for job in (split, jobs[0]):
        run_job(job)
    before = lists()
    data = Split(stored := Path(split.folder))
    parts = load_npz(stored / "split.npz")
    held_out = parts.toarray()  # Training rows are 0.
    swapped = np.roll(data.part("train").toarray(), 7, axis=1)
    users, items = np.nonzero(held_out + swapped)
    write_split(stored, data.index, users, items, held_out[users, items], users * 0 + 1.0)
    (stored / "recipe.json").write_text("{}")  # Or the jobs would refuse the changed files.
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
        with pytest.raises(UserError, match="its hyperparameter `max_items`"):
            attempt(**SHOP, models=["EASE"], memory_gb=1e-5)
    assert not list(folder.glob("results/_cache/train/*/model.bin"))
