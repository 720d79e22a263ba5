"""Was this row, or this person, in the training data?

A row is told from a test row, which is a true interest too. A person is told from the users who
were held out, whom a model fits less well.
"""

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import from_pairs, lengths, means_by, pairs, shuffled_positions, union

# An item's spread is pulled toward that of all items, as if by this many questions.
PRIOR_QUESTIONS = 5


def row_from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Guesses:
    """Guess that a row was in the training data if it is among the stored rows."""
    users, items = pairs(_questions(truth, random))
    return Guesses(users, truth.train[users, items] > 0, rows[users, items] > 0)


def row_from_model(model: Queries, truth: Truth, random: np.random.Generator) -> Guesses:
    """Guess that a row was in the training data if the model scores it high.

    A model that takes a profile gets both kinds of row, so the query holds no answer.
    """
    if model.scores_new_users:
        model = model.for_profiles(union(truth.train, truth.test))
    questions = _questions(truth, random)
    users, items = pairs(questions)
    scores = _for_their_item(model.standard_scores(questions), items)
    return Guesses(users, truth.train[users, items] > 0, scores)


def _for_their_item(scores: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Standardise scores by item, since a popular one scores high even if it was not trained on."""
    above = scores - means_by(items, scores, items.max() + 1)[items]
    squares = np.bincount(items, above**2) + PRIOR_QUESTIONS * above.var()
    spread = np.sqrt(squares / (np.bincount(items) + PRIOR_QUESTIONS))[items]
    return above / np.where(spread > 0, spread, 1)


def _questions(truth: Truth, random: np.random.Generator) -> csr_array:
    """Draw as many of each user's training rows as test rows, so that the user is no hint."""
    each = np.minimum(lengths(truth.train), lengths(truth.test))

    def sample(part: csr_array) -> csr_array:
        users, items = pairs(part)
        asked = each[users] > 0
        users, items = users[asked], items[asked]
        drawn = shuffled_positions(users, random) < each[users]
        return from_pairs(users[drawn], items[drawn], part.shape)

    return union(sample(truth.train), sample(truth.test))


def user_from_model(model: Queries, truth: Truth, random: np.random.Generator) -> Guesses:
    """Query the model with each user's whole profile, and see how high its items come back.

    A profile's size and popularity decide much of that, so the score is what they leave over.
    """
    trained, sizes = lengths(truth.train) > 0, lengths(truth.profiles)
    held_out = ~trained & (lengths(truth.test) > 0)
    # A profile that is too small to be held out would give its answer away.
    users = np.flatnonzero((trained | held_out) & (sizes >= sizes[held_out].min()))
    profiles = truth.profiles[users]
    owners, items = pairs(profiles)
    fit = means_by(owners, model.for_profiles(profiles).standard_scores(profiles), len(users))

    popularity = np.log(np.bincount(items)[items])
    make_up = np.column_stack([np.log(sizes[users]), means_by(owners, popularity, len(users))])
    terms = PolynomialFeatures(3).fit_transform(StandardScaler().fit_transform(make_up))
    return Guesses(users, trained[users], fit - LinearRegression().fit(terms, fit).predict(terms))
