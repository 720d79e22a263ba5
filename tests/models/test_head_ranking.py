"""Ranking only the items that a list can reach gives what ranking all of them gives."""

from dataclasses import asdict, dataclass

import numpy as np
import pytest
from samples import matrix

from noisyrec.models.linear.ease import EASE
from noisyrec.models.ranking import HeadScorer, rank


@dataclass
class Plain:
    table: np.ndarray

    def scores(self, users):
        return self.table[users]


@dataclass
class Headed:
    table: np.ndarray
    item_order: np.ndarray
    head_size: int
    widest: int = 0

    def first_scores(self, users, count):
        self.widest = max(self.widest, count)
        return self.table[users][:, self.item_order[:count]]


@pytest.mark.parametrize("depth", [1, 10, 500])
def test_the_same_lists_and_ranks_from_fewer_scores(depth):
    random = np.random.default_rng(0)
    order, users = random.permutation(300), np.arange(1, 40)
    table = np.empty((40, 300))
    table[:, order] = -np.arange(300)
    table[:, order[:8]] = random.integers(3, size=(40, 8))  # With ties.
    masked, held_out = (matrix(random.random(table.shape) < 0.1) for _ in range(2))
    headed = Headed(table, order, 8)
    found, expected = (rank(one, users, masked, held_out, depth) for one in (headed, Plain(table)))
    np.testing.assert_equal(asdict(found), asdict(expected))
    assert headed.widest < depth + 60


def test_ease_with_an_item_limit_is_ranked_that_way():
    random, users = np.random.default_rng(0), np.arange(40)
    rows, held_out = (matrix(random.random((40, 300)) < 0.05) for _ in range(2))
    [(_, scorer)] = EASE(rows, random, reg_weight=10, max_items=20).alternatives()
    expected = rank(Plain(scorer.scores(users)), users, rows, held_out, 30)
    for one in (scorer, scorer.for_profiles(rows)):
        assert isinstance(one, HeadScorer)
        np.testing.assert_equal(asdict(rank(one, users, rows, held_out, 30)), asdict(expected))
