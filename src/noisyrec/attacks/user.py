"""Was this person in the training data? A model fits those who were better than those held out."""

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import lengths, means_by, pairs


def from_model(model: Queries, truth: Truth, random: np.random.Generator) -> Guesses:
    """Everyone is queried with their whole profile, and scored by how high its items come back.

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
