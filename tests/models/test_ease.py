import math
from itertools import product

import numpy as np
import pytest
from inprocess import run
from samples import (
    SHOP,
    all_scores,
    build_learner,
    fit_outright,
    matrix,
    random_rows,
    score_everyone,
    two_tastes,
)

from noisyrec.kernels.cpu import CpuKernels
from noisyrec.models.linear.debiased_ease import debiased_gram, noise_edge, true_chances
from noisyrec.privacy.mechanisms.randomized_response import flip_chance, randomized_response


def fitted(model, rows, **settings):
    [(_, scorer)] = fit_outright(model, rows, **settings).alternatives()
    return scorer


@pytest.mark.parametrize("density", [0.02, 0.3])
def test_ease_equals_recboles_and_so_does_the_debiased_one_without_dp(density):
    rows = random_rows(300, 40, density)
    expected = all_scores(build_learner("recbole.EASE", rows, CpuKernels(), reg_weight=5))
    for model, more in (("EASE", {}), ("EASE-debiased", {"epsilon": math.inf})):
        found = score_everyone(fitted(model, rows, reg_weight=5, **more), rows)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("q", [0.1, 0.35])
def test_the_debiased_counts_and_gram_matrix_are_unbiased(q):
    true = np.array([[1, 1, 0], [1, 0, 0], [1, 1, 0]])
    mean = np.zeros((3, 3))
    for cells in product([0, 1], repeat=true.size):
        flipped = np.reshape(cells, true.shape)
        chance = np.where(flipped, q, 1 - q).prod()
        mean += chance * debiased_gram(matrix(true ^ flipped), q).astype(float)
    np.testing.assert_allclose(mean, true.T @ true, atol=1e-5)


def test_the_chance_that_a_noisy_cell_is_true_by_hand():
    # At q = 1/4, 3 noisy rows of 8 stand for 2 true ones: a prior of 1/4.
    rows = matrix([[1]] * 3 + [[0]] * 5)
    np.testing.assert_allclose(true_chances(rows, 0.25), [[1 / 10], [1 / 2]])


def test_the_noise_edge_is_where_the_spectrum_of_pure_noise_ends():
    noise = randomized_response(matrix(np.zeros((3000, 400))), 1, np.random.default_rng(0))
    largest = np.linalg.eigvalsh(debiased_gram(noise, flip_chance(1)))[-1]
    assert largest == pytest.approx(noise_edge(3000, 400, flip_chance(1)), rel=0.05)


def test_debiasing_recovers_planted_tastes_and_the_device_scores_best():
    rows, _ = two_tastes(2000, 40)
    noisy = randomized_response(rows, 0.5, np.random.default_rng(0))
    model = {
        name: fitted(f"EASE-{name}", noisy, epsilon=0.5, reg_weight=1000, noise_floor=1)
        for name in ("debiased", "device")
    }
    liked = np.add.outer(np.arange(2000), np.arange(40)) % 2 == 0

    def right(scorer):
        scores = score_everyone(scorer, rows)
        return ((scores > np.median(scores, axis=1, keepdims=True)) == liked).mean()

    assert 0.6 < right(model["debiased"]) < 0.95 < right(model["device"].for_profiles(rows))


def test_the_ridge_is_chosen_on_validation_unless_it_is_set(shop):
    study = SHOP | {"models": ["EASE"]}

    def recall_at(ridge):
        fixed = run("train", **study, hyperparameters={"EASE": {"reg_weight": ridge}})
        return fixed.stored("train", "curve.parquet")["valid_recall"].item()

    recalls = {ridge: recall_at(ridge) for ridge in (10, 30, 100, 300, 1000, 3000, 10_000, 30_000)}
    found = run(**study)
    assert found.value("valid_recall") == pytest.approx(max(recalls.values()))
    assert max(recalls.values()) > min(recalls.values())
    assert found.table("runs")["valid_recall"].item() == pytest.approx(max(recalls.values()))
    [setting] = found.table("hyperparameters").query("hyperparameter == 'reg_weight'").itertuples()
    assert (recalls[int(setting.value)], setting.set_by) == (max(recalls.values()), "each run")


def test_with_an_item_limit_ease_knows_the_frequent_items_and_lists_the_others_by_count():
    rows = matrix(np.random.default_rng(0).random((300, 20)) < np.linspace(0.05, 0.7, 20))
    order = np.argsort(-rows.sum(axis=0), kind="stable")
    scores = score_everyone(fitted("EASE", rows, reg_weight=5, max_items=12), rows)
    expected = score_everyone(fitted("EASE", rows[:, order[:12]], reg_weight=5), rows)
    np.testing.assert_allclose(scores[:, order[:12]], expected, atol=1e-5)
    assert (np.argsort(-scores)[:, 12:] == order[12:]).all()


def test_under_dp_the_device_model_leaves_validation_nothing_to_choose():
    rows = randomized_response(two_tastes(300, 40)[0], 2, np.random.default_rng(0))

    def offered(model, **settings):
        return [chosen for chosen, _ in fit_outright(model, rows, **settings).alternatives()]

    assert len(offered("EASE-device", epsilon=2)) == 1 < len(offered("EASE-debiased", epsilon=2))
    assert len(offered("EASE-device")) == len(offered("EASE"))
    given = {"reg_weight": 7, "noise_floor": 0.5}
    assert offered("EASE-device", epsilon=2, **given) == [given]
