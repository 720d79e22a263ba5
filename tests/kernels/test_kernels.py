"""Each set of kernels against plain dense arithmetic."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import boolean_matrices, matrix, random_rows

from noisyrec.kernels import cpu
from noisyrec.kernels.portable import Rows
from noisyrec.models.neural.base import Parameters
from noisyrec.models.neural.lightgcn import NegativeSampler


def normal(kernels, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(
        kernels.device
    )


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("width", [1, 31, 32, 33, 100])
@pytest.mark.parametrize("density", [0.03, 0.7], ids=["row by row", "in panels"])
def test_sparse_products(kernels, width, density):
    sparse = random_rows(50, 70, density)
    sparse.data = np.random.default_rng(0).random(sparse.nnz, dtype=np.float32)
    rows, transposed = Rows.of(sparse, kernels.device), Rows.of(sparse.T.tocsr(), kernels.device)
    dense = torch.tensor(sparse.toarray(), device=kernels.device)
    table, plus = normal(kernels, 70, width), normal(kernels, 50, width)

    guarded = normal(kernels, 51, width)
    guard = guarded[-1].clone()
    assert_close(kernels.product(rows, table, guarded[:-1]), dense @ table)
    assert torch.equal(guarded[-1], guard)
    needed = torch.tensor([4, 49, 4], device=kernels.device)
    some = kernels.product(rows, table, torch.zeros_like(plus), plus, needed)
    assert_close(some[needed], (dense @ table + plus)[needed])
    assert_close(kernels.round_trip(rows, transposed, table), dense.T @ dense @ table)
    total = table.clone()
    kernels.add_transposed_product(rows, plus, total)
    assert_close(total, table + dense.T @ plus)


@pytest.mark.parametrize("shape", [(5, 23), (23, 5)])
def test_dense_product_in_panels(kernels, monkeypatch, shape):
    monkeypatch.setattr(cpu, "PANEL", 7)
    left, right, start = (
        normal(kernels, shape[0], 9),
        normal(kernels, shape[1], 9).T,
        normal(kernels, *shape),
    )
    assert_close(kernels.matmul(left, right, start.clone()), left @ right)
    assert_close(kernels.matmul(left, right, start.clone(), add=True), start + left @ right)


def test_adam_follows_torch(kernels):
    parameters = Parameters({"a": (3, 5), "b": (40,)}, kernels)
    expected = torch.zeros(40, device=kernels.device, requires_grad=True)
    optimiser = torch.optim.Adam([expected], lr=0.01)
    for gradient in normal(kernels, 30, 40) * torch.logspace(-9, 1, 40, device=kernels.device):
        expected.grad = parameters.gradients["b"].copy_(gradient).clone()
        parameters.step(0.01)
        optimiser.step()
    torch.testing.assert_close(parameters.values["b"], expected.detach(), rtol=1e-5, atol=1e-7)
    assert not parameters.values["a"].any()


@given(masked=boolean_matrices(max_users=4, max_items=70), seed=st.integers(0))
def test_top_items_skip_masked_ones_and_break_ties_by_index(kernels, masked, seed):
    n_users, n_items = masked.shape
    rows = Rows.of(matrix(masked), kernels.device)
    top = torch.full((n_users, 5), -1, dtype=torch.int32, device=kernels.device)
    random, values = np.random.default_rng(seed), np.float32([-2, -1, 0, 0.5, 3, -np.inf, np.nan])
    for _ in range(2):  # The second time, `top` holds a stale hint.
        # Often nearly all are of one value.
        scores = random.choice(values, masked.shape, p=random.dirichlet([0.2] * len(values)))
        for users in (slice(0, n_users // 2), slice(n_users // 2, n_users)):
            kernels.top_items(torch.tensor(scores[users], device=kernels.device), rows, users, top)
        for user, found in enumerate(top.tolist()):
            open_items = [
                i for i in range(n_items) if not masked[user, i] and scores[user, i] > -np.inf
            ]
            assert found == (sorted(open_items, key=lambda i: -scores[user, i]) + [-1] * 5)[:5]


def test_negatives_are_uniform_over_the_items_a_user_lacks(kernels):
    dense = np.array([[1, 0, 1, 1, 0, 0], [0] * 6, [1] * 6, [0, 1, 1, 1, 1, 1], [0, 0, 0, 0, 0, 1]])
    sampler = NegativeSampler(Rows.of(matrix(dense), kernels.device), 6)
    assert sampler.users.tolist() == [0, 0, 0, 3, 3, 3, 3, 3, 4]
    random, counts = torch.Generator(kernels.device).manual_seed(0), np.zeros(dense.shape)
    for _ in range(3000):
        np.add.at(counts, (sampler.users.tolist(), sampler.draw(random).tolist()), 1)
    assert not counts[dense == 1].any()
    np.testing.assert_allclose(counts[0, [1, 4, 5]], 3000, rtol=0.06)
    np.testing.assert_allclose(counts[4, :5], 600, rtol=0.15)
