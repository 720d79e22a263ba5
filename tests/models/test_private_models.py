import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from samples import boolean_matrices, matrix, random_rows, score_everyone, two_tastes

from noisyrec.models.linear import private_als
from noisyrec.models.linear.private_als import PrivateALS
from noisyrec.models.linear.private_ease import SENSITIVITY, PrivateEASE, denoised, weighted_gram
from noisyrec.models.neural import private_multvae
from noisyrec.models.neural.private_multvae import PrivateMultVAE, clipped_gradient, split_profiles
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.replay import replay_check

EACH = pytest.mark.parametrize(
    ("model", "unit"),
    [(model, unit) for model in (PrivateEASE, PrivateALS, PrivateMultVAE) for unit in model.units],
)
ROWS, VALID = two_tastes(600, 30)


def fit(model, unit, rows=ROWS, epsilon=4.0, **settings):
    budget = Budget(epsilon, 1e-5, unit, np.random.default_rng(1))
    return model(rows, np.random.default_rng(0), budget=budget, **settings), budget


def audit(model, unit, rows=ROWS, epsilon=4.0):
    def train(rows, valid, budget):
        return model(rows, np.random.default_rng(0), budget=budget)

    return replay_check(train, rows, rows, epsilon, 1e-5, unit, 0)


@EACH
def test_it_learns_planted_tastes_and_scores_unseen_profiles(model, unit):
    fitted, budget = fit(model, unit)
    unseen = two_tastes(40, 30, seed=1)[0]
    scores = score_everyone(pickle.loads(pickle.dumps(fitted)).for_profiles(unseen), unseen)
    liked = np.add.outer(np.arange(40), np.arange(30)) % 2 == 0
    best = np.where(unseen.toarray(), -np.inf, scores).argmax(axis=1)
    assert liked[np.arange(40), best].mean() > 0.95
    assert 3.96 < budget.spent() <= 4
    assert fitted.chosen["kept_items"] == 30
    assert not fitted.notices


@EACH
def test_the_audited_epsilon_is_close_below_the_guarantee(model, unit):
    assert 3.8 < audit(model, unit) <= fit(model, unit)[1].spent()


@EACH
def test_other_items_and_empty_profiles_go_by_released_counts(model, unit):
    fitted, _ = fit(model, unit, max_items=12)
    order = np.argsort(-fitted.item_counts)
    profiles = matrix([np.isin(np.arange(30), items) for items in (order[:3], order[20:], [])])
    ranked = np.argsort(-score_everyone(fitted.for_profiles(profiles), profiles), axis=1)
    assert ranked[0, 12:].tolist() == order[12:].tolist()
    assert ranked[1].tolist() == ranked[2].tolist() == order.tolist()


@EACH
def test_a_tiny_budget_gives_a_popularity_list_and_a_notice(model, unit):
    fitted, budget = fit(model, unit, epsilon=0.001)
    [notice] = fitted.notices
    assert "noisy popularity" in notice
    order = np.argsort(-score_everyone(fitted.for_profiles(ROWS), ROWS), axis=1)
    assert (order == np.argsort(-fitted.item_counts)).all()
    assert audit(model, unit, epsilon=0.001) <= budget.spent() == pytest.approx(0.001, 0.01)


@EACH
@pytest.mark.parametrize(
    "dense", [[[1]], [[1, 1]], [[1], [0]], np.zeros((3, 4)), np.ones((3, 4)), np.eye(12)]
)
def test_degenerate_rows_with_almost_no_noise_give_finite_scores(model, unit, dense):
    rows = matrix(dense)
    fitted, budget = fit(model, unit, rows, 1e6)
    assert np.isfinite(score_everyone(fitted.for_profiles(rows), rows)).all()
    assert audit(model, unit, rows, 1e6) <= budget.spent() <= 1e6


@pytest.mark.slow
def test_scoring_a_stored_model_imports_no_torch(tmp_path):
    models = [fit(model, "user")[0] for model in (PrivateEASE, PrivateALS, PrivateMultVAE)]
    (tmp_path / "models").write_bytes(pickle.dumps((models, ROWS)))
    code = (
        "import pickle, sys, numpy; models, rows = pickle.load(open(sys.argv[1], 'rb'));"
        "[model.for_profiles(rows).scores(numpy.arange(3)) for model in models];"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "models"], check=True)


@given(dense=boolean_matrices(3, 9))
def test_no_neighbour_moves_the_gram_matrix_past_its_sensitivity(dense):
    def moved(other, unit):
        grams = (
            (upper := weighted_gram(matrix(rows), Budget(1, 1e-5, unit, None))) + upper.T
            for rows in (dense, other)
        )
        return np.linalg.norm(np.subtract(*grams)) / SENSITIVITY[unit]

    assert moved(dense * (np.arange(len(dense)) > 0)[:, None], "user") <= 1 + 1e-12
    flipped = dense.copy()
    flipped[0, 0] ^= True
    assert moved(flipped, "interaction") <= 1


def test_denoising_finds_a_planted_direction_and_its_best_weight():
    random = np.random.default_rng(0)
    direction, noise = np.full(800, 800**-0.5), random.normal(size=(800, 800))
    values, vectors = denoised(40 * np.outer(direction, direction) + (noise + noise.T) / 2, 1)
    assert values[-1] == pytest.approx(40 * (vectors[:, -1] @ direction) ** 2, rel=0.1)
    assert values[:-1].sum() < 8


def test_private_eases_scores_are_those_of_stecks_formula():
    fitted, _ = fit(PrivateEASE, "user")
    # `halves halves'` is I - ridge P.
    precision = np.eye(30) - fitted.halves @ fitted.halves.T
    weights, kept = np.eye(30) - precision / precision.diagonal(), fitted.over_kept(ROWS)
    np.testing.assert_allclose(fitted.ranker.kept_scores(kept), kept @ weights, atol=1e-5)


def test_the_item_step_solves_each_items_equations():
    random = np.random.default_rng(0)
    users = random.normal(0.3, 1, (200, 4))
    users /= np.linalg.norm(users, axis=1, keepdims=True)
    has = random.random((6, 200)) < 0.4
    sums, counts, moments = has @ users, has.sum(axis=1), users.T @ users / 200
    mean = sums.sum(axis=0) / counts.sum()
    shared = 0.8 * 200 * 200 / counts.sum() * (moments + np.eye(4) / 4)
    spread = moments - 0.9 * np.outer(mean, mean)
    expected = np.array(
        [
            np.linalg.solve(shared + 5 * (count * spread + np.outer(b, b) / count), b)
            for b, count in zip(sums, counts, strict=True)
        ]
    )
    found = private_als._item_vectors(sums, users.T @ users, 0, counts, 200, 6)
    np.testing.assert_allclose(found, expected / np.abs(expected).max())


class Autoencoder(torch.nn.Module):
    def __init__(self, table):
        super().__init__()
        self.table = torch.nn.Parameter(torch.tensor(table))

    def forward(self, shown):
        codes = torch.nn.functional.normalize(shown, dim=1) @ self.table[:, :-1]
        return codes @ self.table[:, :-1].T + private_multvae.BIAS_INPUT * self.table[:, -1]


@pytest.mark.parametrize("clip", [0.01, 4.0])
@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_the_clipped_gradient_sum_equals_opacuss(clip, monkeypatch):
    monkeypatch.setattr(private_multvae, "CLIP", clip)
    monkeypatch.setattr(private_multvae, "BLOCK_CELLS", 1)
    density = np.linspace(0, 1, 300)[:, None]
    shown, hidden = split_profiles(random_rows(300, 20, density), np.arange(300), key=5)
    table = np.random.default_rng(0).normal(0, 0.5, (20, 6)).astype(np.float32)

    model = GradSampleModule(Autoencoder(table), loss_reduction="sum")
    optimiser = DPOptimizer(
        torch.optim.SGD(model.parameters()),
        noise_multiplier=0,
        max_grad_norm=clip,
        expected_batch_size=300,
        loss_reduction="sum",
    )
    inputs, targets = torch.tensor(shown.toarray()), torch.tensor(hidden.toarray())
    logits = model(inputs).masked_fill(inputs > 0, -1e30)
    (-(logits.log_softmax(dim=1) * targets).sum()).backward()
    optimiser.clip_and_accumulate()
    [expected] = (parameter.summed_grad for parameter in model.parameters())
    np.testing.assert_allclose(clipped_gradient(table, shown, hidden), expected, atol=2e-5 * clip)


def test_a_users_hidden_items_are_a_fair_draw_that_others_do_not_change():
    rows = random_rows(200, 100, 0.5)
    shown, hidden = split_profiles(rows, np.arange(200), key=1)
    assert ((shown + hidden) != rows).nnz == 0
    assert hidden.nnz / rows.nnz == pytest.approx(private_multvae.DROPOUT, abs=0.02)
    assert (split_profiles(rows, np.array([7, 150]), key=1)[1] != hidden[[7, 150]]).nnz == 0
    again = split_profiles(rows, np.arange(200), key=2**40)[1]
    assert (hidden * again).nnz / rows.nnz == pytest.approx(private_multvae.DROPOUT**2, abs=0.02)
