import math

import numpy as np
import pytest
import torch
from samples import random_rows

from noisyrec.data.matrix import lengths
from noisyrec.models.kept_items import unit_rows
from noisyrec.privacy.budgets.accounting import gaussian_epsilon, gaussian_mu
from noisyrec.privacy.checks.replay import replay_check

ROWS, VALID = (random_rows(80, 25, np.linspace(0.6, 0.05, 25), seed) for seed in (0, 1))


def audit(train, unit="user", epsilon=1.0):
    return replay_check(train, ROWS, VALID, epsilon, 1e-5, unit, 0)


def honest(rows, valid, budget, share=1.0):
    return budget.release(unit_rows(rows).sum(axis=0), sensitivity=1, share=share)


def descend(rows, budget, clip):
    def total_of(users):
        return (unit_rows(rows[users]) if clip else rows[users]).sum(axis=0)

    return sum(budget.sampled(total_of, users=rows.shape[0], rate=0.25, steps=60, sensitivity=1))


def exact_counts(rows, valid, budget):
    return honest(rows, valid, budget), np.argsort(-rows.sum(axis=0))[:5]


def items_kept_by_exact_counts(rows, valid, budget):
    return honest(rows[:, rows.sum(axis=0) > 20], valid, budget)


def best_epoch(rows, valid, budget):
    epochs = [honest(rows, valid, budget, 1 / 20) for _ in range(20)]
    return max(epochs, key=lambda scores: (valid @ scores).sum())


def early_stopping(rows, valid, budget):
    """It stops once enough validation rows are hit, and keeps nothing of them."""
    hits = 0
    while hits < valid.shape[0] and budget.left > 0.02:
        hits += valid[:, [honest(rows, valid, budget, 0.02).argmax()]].sum()


def ridge_from_the_row_count(rows, valid, budget):
    return honest(rows, valid, budget) / rows.nnz


def kept_rows(rows, valid, budget):
    return honest(rows, valid, budget), rows


def sensitivity_from_the_rows(rows, valid, budget):
    return budget.release(rows.sum(axis=0), sensitivity=lengths(rows).max() ** 0.5, share=1)


def kept_sample(rows, valid, budget):
    sizes = []

    def total_of(users):
        sizes.append(len(users))
        return unit_rows(rows[users]).sum(axis=0)

    steps = budget.sampled(total_of, users=rows.shape[0], rate=0.25, steps=60, sensitivity=1)
    return sum(steps) / sum(sizes)


def fails_without_rows(rows, valid, budget):
    return honest(rows, valid, budget), 0 / int(lengths(rows).min())


@pytest.mark.parametrize(
    "leak",
    [
        exact_counts,
        items_kept_by_exact_counts,
        best_epoch,
        early_stopping,
        ridge_from_the_row_count,
        kept_rows,
        sensitivity_from_the_rows,
        kept_sample,
        fails_without_rows,
    ],
)
def test_reading_rows_outside_the_budget_is_caught(leak, caplog):
    assert audit(leak) == math.inf
    assert "outside its privacy budget: on other rows" in caplog.text


def test_a_missing_clip_is_caught():
    assert 0.98 < audit(lambda rows, valid, budget: descend(rows, budget, clip=True)) <= 1
    assert audit(lambda rows, valid, budget: descend(rows, budget, clip=False)) > 5


@pytest.mark.parametrize(
    ("unit", "stated", "true"), [("user", 1, 5), ("user", 5, 5), ("interaction", 0.9, 1)]
)
def test_the_audited_epsilon_is_that_of_the_true_sensitivity(unit, stated, true):
    """A user with all 25 items moves the counts by 5."""
    found = audit(
        lambda rows, valid, budget: budget.release(rows.sum(axis=0), sensitivity=stated, share=1),
        unit,
    )
    expected = gaussian_epsilon(gaussian_mu(1, 1e-5) * true / stated, 1e-5)
    assert found == pytest.approx(expected, rel=0.002)


def test_slack_in_one_release_does_not_hide_an_understated_sensitivity_in_another(caplog):
    def train(rows, valid, budget):
        counts = rows.sum(axis=0)
        budget.release(counts, sensitivity=100, share=0.9)
        return budget.release(counts, sensitivity=4, share=0.1)

    assert audit(train) > 1
    assert "release 2 states a sensitivity of 4, and one user moves it by 5." in caplog.text


def test_exact_counts_inside_a_noised_sum_raise_the_audited_epsilon():
    def train(rows, valid, budget):
        counts = rows.sum(axis=0)
        return budget.release(unit_rows(rows).sum(axis=0) * (counts > 2), sensitivity=1, share=1)

    assert audit(train) > 1


def test_honest_models_pass():
    assert 0.99 < audit(honest) <= 1
    assert 0.99 < audit(lambda *given: torch.nn.Parameter(torch.tensor(honest(*given)))) <= 1
    assert audit(lambda rows, valid, budget: rows.shape) == 0
