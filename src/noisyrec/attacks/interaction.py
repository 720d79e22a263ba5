"""Was this row in the training data? Training and test rows are both true interests."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import from_pairs, lengths, pairs, shuffled_positions, union


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Guesses:
    users, items = pairs(_questions(truth, random))
    return Guesses(users, truth.train[users, items] > 0, rows[users, items] > 0)


def from_model(model: Queries, truth: Truth, random: np.random.Generator) -> Guesses:
    """A model that takes a profile gets both kinds of row, so the query holds no answer."""
    if model.scores_new_users:
        model = model.for_profiles(union(truth.train, truth.test))
    questions = _questions(truth, random)
    users, items = pairs(questions)
    return Guesses(users, truth.train[users, items] > 0, model.standard_scores(questions))


def _questions(truth: Truth, random: np.random.Generator) -> csr_array:
    """As many of each user's training rows as test rows, so that whose row it is says nothing."""
    each = np.minimum(lengths(truth.train), lengths(truth.test))

    def sample(part: csr_array) -> csr_array:
        users, items = pairs(part)
        drawn = shuffled_positions(users, random) < each[users]
        return from_pairs(users[drawn], items[drawn], part.shape)

    return union(sample(truth.train), sample(truth.test))
