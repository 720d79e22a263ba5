# mypy: disable-error-code="import-untyped"
"""Can a user's gender, age or other attribute be told from their stored rows, or their list?"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.data.groups import NA
from noisyrec.data.matrix import lengths, with_values

FOLDS = 5
MIN_USERS = 2 * FOLDS
# The most frequent of each. They bound the classifier's memory.
MAX_VALUES, MAX_ITEMS = 25, 20_000


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Iterator[Guesses]:
    return _guesses(rows, lengths(truth.train) > 0, truth, random)


def from_lists(lists: csr_array, truth: Truth, random: np.random.Generator) -> Iterator[Guesses]:
    return _guesses(lists, lengths(truth.test) > 0, truth, random)


def _guesses(
    seen: csr_array, targets: np.ndarray, truth: Truth, random: np.random.Generator
) -> Iterator[Guesses]:
    """The classifier learns from other users' outputs of the same setting, so it knows the noise.

    Users whose value is unknown or too rare to learn are left out.
    """
    vectors = _unit_vectors(seen)
    for attribute, values in truth.attributes.items():
        sizes = values[targets & (values != NA)].value_counts()
        learnt = sizes.index[sizes >= MIN_USERS][:MAX_VALUES]
        if len(learnt) < 2:
            continue
        users = np.flatnonzero(targets & values.isin(learnt))
        codes, labels = np.unique(values.cat.codes.to_numpy()[users], return_inverse=True)
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=random.integers(2**32))
        # A classifier that stops short still gives a lower bound.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            chances = cross_val_predict(
                LogisticRegression(),
                vectors[users],
                labels,
                cv=folds,
                method="predict_proba",
            )
        for at, value in enumerate(values.cat.categories[codes]):
            yield Guesses(users, labels == at, chances[:, at], attribute, value, True)


def _unit_vectors(seen: csr_array) -> csr_array:
    counts = np.bincount(seen.indices, minlength=seen.shape[1])
    seen = seen[:, np.sort(np.argsort(-counts, kind="stable")[:MAX_ITEMS])]
    sizes = lengths(seen)
    return with_values(seen, np.repeat(np.maximum(sizes, 1) ** -0.5, sizes))
