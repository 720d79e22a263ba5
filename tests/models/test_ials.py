import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from samples import matrix, random_rows, score_everyone, two_tastes
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from noisyrec.models.linear.ials import IALS, LeastSquares

SETTINGS = {"embedding_size": 6, "confidence": 5.0, "reg_weight": 2.0}


def fit(rows, **settings):
    return IALS(rows, np.random.default_rng(0), **SETTINGS | settings)


def loss(rows, users, items):
    dense = rows.toarray()
    errors = (1 + 4 * dense) * (dense - users @ items.T) ** 2
    return errors.sum() + 2 * (np.square(users).sum() + np.square(items).sum())


@pytest.mark.parametrize("confidence", [1, 5, 200])
@pytest.mark.parametrize("width", [7, 32, 40, 64, 70])
def test_a_side_is_solved_as_weighted_ridge_regression(confidence, width):
    rows = random_rows(30, 25, np.linspace(0, 1, 30)[:, None])
    items = np.random.default_rng(0).normal(size=(25, width))
    expected = [
        np.linalg.solve((items.T * weights) @ items + 3 * np.eye(width), items.T @ (weights * row))
        for row in rows.toarray()
        for weights in [np.where(row, confidence, 1)]
    ]
    np.testing.assert_allclose(LeastSquares(items, confidence, 3).solve(rows), expected, atol=2e-4)


def test_it_reaches_the_loss_of_the_implicit_library():
    rows = random_rows(120, 60, np.linspace(0.5, 0.02, 60))
    with threadpool_limits(1):
        theirs = AlternatingLeastSquares(6, 2.0, 5.0, iterations=40, num_threads=1, random_state=0)
        theirs.fit(csr_matrix(rows), show_progress=False)
    ours = fit(rows, sweeps=40)
    assert loss(rows, ours.users, ours.items) == pytest.approx(
        loss(rows, theirs.user_factors, theirs.item_factors), rel=0.003
    )


def test_a_seen_profile_scores_as_its_user_does():
    rows = two_tastes()[0]
    model = fit(rows, embedding_size=2, sweeps=40)
    folded_in = score_everyone(model.for_profiles(rows[::-1]), rows)[::-1]
    np.testing.assert_allclose(folded_in, score_everyone(model, rows), atol=0.01)


@pytest.mark.parametrize("dense", [[[1]], np.zeros((3, 2)), np.ones((2, 3)), np.eye(4)])
@pytest.mark.parametrize("reg_weight", [1e-12, 1e30])
def test_degenerate_rows_give_finite_scores(dense, reg_weight):
    rows = matrix(dense)
    model = fit(rows, reg_weight=reg_weight)
    assert np.isfinite(score_everyone(model, rows)).all()
    assert np.isfinite(score_everyone(model.for_profiles(rows), rows)).all()
