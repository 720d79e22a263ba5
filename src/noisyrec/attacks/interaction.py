"""Was this row in the training data? Training and test rows are both true interests."""

import numpy as np
from scipy.sparse import csr_array

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import from_pairs, lengths, means_by, pairs, shuffled_positions, union

# An item's spread is pulled toward that of all items, as if by this many questions.
PRIOR_QUESTIONS = 5


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Guesses:
    users, items = pairs(_questions(truth, random))
    return Guesses(users, truth.train[users, items] > 0, rows[users, items] > 0)


def from_model(model: Queries, truth: Truth, random: np.random.Generator) -> Guesses:
    """A model that takes a profile gets both kinds of row, so the query holds no answer."""
    if model.scores_new_users:
        model = model.for_profiles(union(truth.train, truth.test))
    questions = _questions(truth, random)
    users, items = pairs(questions)
    scores = _for_their_item(model.standard_scores(questions), items)
    return Guesses(users, truth.train[users, items] > 0, scores)


def _for_their_item(scores: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Standardised once more, since a popular item scores high whether it was trained on or not."""
    above = scores - means_by(items, scores, items.max() + 1)[items]
    squares = np.bincount(items, above**2) + PRIOR_QUESTIONS * above.var()
    spread = np.sqrt(squares / (np.bincount(items) + PRIOR_QUESTIONS))[items]
    return above / np.where(spread > 0, spread, 1)


def _questions(truth: Truth, random: np.random.Generator) -> csr_array:
    """As many of each user's training rows as test rows, so that whose row it is says nothing."""
    each = np.minimum(lengths(truth.train), lengths(truth.test))

    def sample(part: csr_array) -> csr_array:
        users, items = pairs(part)
        asked = each[users] > 0
        users, items = users[asked], items[asked]
        drawn = shuffled_positions(users, random) < each[users]
        return from_pairs(users[drawn], items[drawn], part.shape)

    return union(sample(truth.train), sample(truth.test))
