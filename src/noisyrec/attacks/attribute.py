"""Can a user's gender, age or other attribute be told from their stored rows, or their list?"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from noisyrec.attacks.contract import Guesses, Truth
from noisyrec.data.groups import NA
from noisyrec.data.matrix import lengths, with_values

BANDS = 12
# An item's share of the group is pulled toward the overall share, as if by this many users.
PRIOR_USERS = 10
# For each fold, the users who teach and those who are guessed.
Folds = list[tuple[np.ndarray, np.ndarray]]


class Stereotypes:
    """Guesses a group by knowing, from other users' true rows, which items are typical of it.

    `targeted` thins a user's typical items and spares the atypical ones. That levels their sum, but
    leaves a shape over the scale of typicality, which trees can learn.
    """

    def __init__(self, seen: csr_array, true: csr_array) -> None:
        self.seen, self.true = seen, true
        self.true_and_seen = seen.multiply(true).tocsc()

    def log_odds(self, users: np.ndarray, in_group: np.ndarray, folds: Folds) -> np.ndarray:
        """Return each user's log odds of being in the group, learnt from their fold's teachers."""
        found = np.zeros(len(users))
        for teachers, guessed in folds:
            counts = self._by_band(users[teachers], in_group[teachers])[users]
            sizes = counts.sum(axis=1, keepdims=True)
            shares = counts / np.maximum(sizes, 1)
            shapes = np.hstack([sizes, shares, shares.cumsum(axis=1)])
            trees = HistGradientBoostingClassifier(
                max_iter=30, learning_rate=0.2, max_depth=3, max_bins=32, early_stopping=False
            )
            trees.fit(shapes[teachers], in_group[teachers])
            found[guessed] = trees.decision_function(shapes[guessed])
        return found

    def _by_band(self, teachers: np.ndarray, in_group: np.ndarray) -> np.ndarray:
        """Count each user's seen items in bands of typicality that hold equally many true rows."""
        teaches, belongs = np.zeros((2, self.true.shape[0]))
        teaches[teachers], belongs[teachers] = 1, in_group
        having, of_group = teaches @ self.true, belongs @ self.true
        of_group += PRIOR_USERS * of_group.sum() / having.sum()
        typicality = of_group / (having + PRIOR_USERS)
        cuts = np.linspace(0, 1, BANDS + 1)[1:-1]
        edges = np.quantile(typicality, cuts, weights=having, method="inverted_cdf")
        bands, one_hot = np.digitize(typicality, edges), np.eye(BANDS, dtype=np.float32)
        counts = self.seen @ one_hot[bands]

        # A teacher's own rows must not make their items look typical, since a target's do not.
        for belonging in (0, 1):
            users = teachers[in_group == belonging]
            by_others = (of_group - belonging) / (having + PRIOR_USERS - 1)
            changes = one_hot[np.digitize(by_others, edges)] - one_hot[bands]
            moved = np.flatnonzero(changes.any(axis=1))
            counts[users] += (self.true_and_seen[:, moved] @ changes[moved])[users]
        return counts


FOLDS = 5
MIN_USERS = 2 * FOLDS
# The folds end once so many are guessed. More would only narrow an interval that is narrow.
ENOUGH_GUESSED = 20_000
# The most frequent of each. They bound the classifier's memory.
MAX_VALUES, MAX_ITEMS = 25, 20_000
# Above this share of filled cells, a dense array is faster and not much larger.
DENSE_FROM = 0.1
# The optimum is that of unit vectors at C = 1, but longer ones reach it in far fewer steps.
LENGTH = 20
# scikit-learn 1.10 replaces `C` by its inverse, `alpha`.
_HAS_ALPHA = "alpha" in LogisticRegression().get_params()
PENALTY = {"alpha": LENGTH**2} if _HAS_ALPHA else {"C": LENGTH**-2}


def from_rows(rows: csr_array, truth: Truth, random: np.random.Generator) -> Iterator[Guesses]:
    """Guess each attribute from the stored rows.

    A mechanism can cancel what a linear classifier sees, so `Stereotypes` joins it.
    """
    stereotypes = Stereotypes(rows, truth.train)
    return _guesses(rows, lengths(truth.train) > 0, truth, random, stereotypes)


def from_lists(lists: csr_array, truth: Truth, random: np.random.Generator) -> Iterator[Guesses]:
    """Guess each attribute from the list that the user is shown."""
    return _guesses(lists, lengths(truth.test) > 0, truth, random)


def _guesses(
    seen: csr_array,
    targets: np.ndarray,
    truth: Truth,
    random: np.random.Generator,
    stereotypes: Stereotypes | None = None,
) -> Iterator[Guesses]:
    """Yield the log odds of each value of each attribute, from a linear classifier.

    It learns from other users' outputs of the same setting, so it knows the noise. Users whose
    value is unknown or too rare to learn are left out.
    """
    vectors = _equally_long(seen)
    for attribute, values in truth.attributes.items():
        sizes = values[targets & (values != NA)].value_counts()
        learnt = sizes.index[sizes >= MIN_USERS][:MAX_VALUES]
        if len(learnt) < 2:
            continue
        users = np.flatnonzero(targets & values.isin(learnt))
        codes, labels = np.unique(values.cat.codes.to_numpy()[users], return_inverse=True)
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=random.integers(2**32))
        needed = math.ceil(FOLDS * ENOUGH_GUESSED / len(users))
        folds = list(splitter.split(users, labels))[:needed]
        chances = np.zeros((len(users), len(codes)))
        for teachers, guessed in folds:
            classifier = LogisticRegression(**PENALTY, solver="lbfgs", tol=1e-4 * LENGTH)
            # A classifier that stops short still gives a lower bound.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                classifier.fit(vectors[users[teachers]], labels[teachers])
            chances[guessed] = classifier.predict_proba(vectors[users[guessed]])
        scores = logit(chances.clip(1e-9, 1 - 1e-9))
        # Any other users only taught the classifier.
        asked = np.sort(np.concatenate([guessed for _, guessed in folds]))
        for at, value in enumerate(values.cat.categories[codes]):
            has_it = labels == at
            if stereotypes:
                scores[:, at] += stereotypes.log_odds(users, has_it, folds)
            yield Guesses(users[asked], has_it[asked], scores[asked, at], attribute, value, True)


def _equally_long(seen: csr_array) -> csr_array | np.ndarray:
    """Return each user's row over the most frequent items, scaled to a norm of `LENGTH`."""
    counts = np.bincount(seen.indices, minlength=seen.shape[1])
    kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_ITEMS])
    seen = seen[:, kept]
    sizes = lengths(seen)
    vectors = with_values(
        seen, np.repeat(LENGTH / np.sqrt(np.maximum(sizes, 1), dtype=np.float32), sizes)
    )
    if sizes.mean() <= DENSE_FROM * seen.shape[1]:
        # An item that nobody has would only lengthen each step of the fit.
        return vectors[:, np.flatnonzero(counts[kept])] if vectors.nnz else vectors
    # Centring changes only the intercept, and the fit takes fewer steps.
    dense = vectors.toarray()
    dense -= dense.mean(axis=0)
    return dense
