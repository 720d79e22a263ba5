"""An attacker who knows which items are typical of a group, from other users' true rows.

`targeted` thins a user's typical items and spares the atypical ones. That levels their sum, but
leaves a shape over the scale of typicality, which trees can learn.
"""

import numpy as np
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier

from noisyrec.data.matrix import pairs

BANDS = 12
# An item's share of the group is pulled toward the overall share, as if by this many users.
PRIOR_USERS = 10
# For each fold, the users who teach and those who are guessed.
Folds = list[tuple[np.ndarray, np.ndarray]]


class Stereotypes:
    def __init__(self, seen: csr_array, true: csr_array) -> None:
        self.seen, self.true = seen, true
        self.true_and_seen = pairs(seen.multiply(true))

    def log_odds(self, users: np.ndarray, in_group: np.ndarray, folds: Folds) -> np.ndarray:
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
        """Each user's seen items in each band of typicality. Bands hold equally many true rows."""
        teaches, belongs = np.zeros((2, self.true.shape[0]))
        teaches[teachers], belongs[teachers] = 1, in_group
        having, of_group = teaches @ self.true, belongs @ self.true
        of_group += PRIOR_USERS * of_group.sum() / having.sum()
        typicality = of_group / (having + PRIOR_USERS)
        cuts = np.linspace(0, 1, BANDS + 1)[1:-1]
        edges = np.quantile(typicality, cuts, weights=having, method="inverted_cdf")
        bands = np.digitize(typicality, edges)
        counts = (self.seen @ np.eye(BANDS, dtype=np.float32)[bands]).ravel()

        # A teacher's own rows must not make their items look typical, since a target's do not.
        users, items = self.true_and_seen
        by_others = (of_group[items] - belongs[users]) / (
            having[items] + PRIOR_USERS - teaches[users]
        )
        for sign, band in ((-1, bands[items]), (1, np.digitize(by_others, edges))):
            counts += sign * np.bincount(users * BANDS + band, minlength=len(counts))
        return counts.reshape(-1, BANDS)
