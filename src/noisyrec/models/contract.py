"""The contract of every model, ours or a user's. docs/extending.md has examples.

Planning imports a model's module to read its settings and abilities, so ours take torch from
`noisyrec.lazy`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.models.scores import Scorer
from noisyrec.serving.histories import Histories
from noisyrec.serving.ranker import Ranker, RankerScorer
from noisyrec.values import Settings


class Model:
    """The base of a model. Its constructor fits it, and `scores` scores the items for users.

    A further parameter with a default is a hyperparameter, and its annotation checks a config's
    value. One without a default is filled in by its name: `epsilon`, `items`, `features`,
    `feature_columns`, `ages`, `histories`, `budget`, `device` or `kernels`.

    Args:
        rows: The training rows, as a users x items `csr_array` of 0 and 1.
        random: The NumPy generator to draw from, so that a seed repeats the run.

    Example:
        >>> import numpy as np
        >>> class Counts(noisyrec.Model):
        ...     def __init__(self, rows, random):
        ...         self.counts = rows.sum(axis=0)
        ...
        ...     def scores(self, users):
        ...         return np.tile(self.counts, (len(users), 1))
        >>> Counts(np.array([[1, 0], [1, 1]]), None).scores(np.array([0]))
        array([[2, 1]])
    """

    # Without DP it trains once, whatever the seeds.
    deterministic: ClassVar[bool] = False
    # For a model that sees more than whether a pair exists.
    feedback: ClassVar[Literal["ratings", "counts"] | None] = None
    # It needs validation rows.
    validates: ClassVar[bool] = False
    # Its scorer has `for_profiles`.
    scores_new_users: ClassVar[bool] = False
    # It scores the true profile, as the user's own device could.
    on_device: ClassVar[bool] = False
    # False if a user's scores follow from their own rows and what is public, and nothing else.
    reads_other_users: ClassVar[bool] = True
    # The only mechanism that it runs under, because it removes that noise.
    debiases: ClassVar[str | None] = None
    # The `module:Class` that trains it under central DP.
    private: ClassVar[str | None] = None
    # For that private class: what its `budget` can protect, `user` or `interaction`.
    units: ClassVar[tuple[str, ...]] = ()
    # It passes each user's part of every sum through `budget.rounded`, and samples no users.
    rounds_parts: ClassVar[bool] = False
    # Under the interaction unit, k rows move its releases at most k to this power times as far as
    # one row does. Only ours are taken at their word for less than 1.
    group_exponent: ClassVar[float] = 1.0
    # The model of ours that computes the same, whose presets and published figures apply.
    same_as: ClassVar[str | None] = None
    # For a class whose constructor does not list its hyperparameters.
    schema: ClassVar[type[Settings] | None] = None

    # False if every user's scores are in the same order.
    personalised: bool = True
    # A private class sets these: its released counts, its choices, and what users should know.
    item_counts: np.ndarray | None = None
    chosen: Mapping[str, Any] = {}
    notices: tuple[str, ...] | list[str] = ()

    def scores(self, users: np.ndarray) -> np.ndarray:
        """Score every item for some users.

        Args:
            users: Their numbers, which are those of the training rows.

        Returns:
            A users x items array. An item that the model cannot score has -inf.
        """
        raise NotImplementedError

    def for_profiles(self, profiles: csr_array) -> Scorer:
        """Prepare to score other users, whether or not the training saw them.

        Args:
            profiles: Their rows, as a users x items matrix.

        Returns:
            An object whose `scores` takes user n to have row n of `profiles`.
        """
        raise NotImplementedError

    def alternatives(self) -> Iterator[tuple[Mapping[str, Any], Scorer]]:
        """Yield the settings that the validation rows choose among, each with its scorer."""
        yield self.chosen, self

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        """Estimate a training's memory and time. With epochs, the time is that of one."""
        return Cost()

    @classmethod
    def scoring_cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        """Estimate the memory and the time that scoring all test users takes."""
        return Cost()


class RankerModel(Model):
    """A model whose constructor sets `ranker`, through which it scores. A release stores that.

    Args:
        rows, random: As for `Model`.

    Example:
        >>> import numpy as np
        >>> class SameFeatures(noisyrec.RankerModel):
        ...     reads_other_users = False
        ...
        ...     def __init__(self, rows, random, *, features):
        ...         self.rows, dense = rows, features.toarray()
        ...         self.ranker = noisyrec.FactorRanker(dense, dense, np.zeros(len(dense)))
        >>> from scipy.sparse import csr_array
        >>> SameFeatures(csr_array([[1, 0]]), None, features=csr_array([[2], [3]])).scores([0])
        array([[4., 6.]])
    """

    scores_new_users = True
    ranker: Ranker
    # The training users' rows. A private model keeps none, and is asked through `for_profiles`.
    rows: csr_array | Histories

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.for_profiles(self.rows).scores(users)

    def for_profiles(self, profiles: csr_array | Histories) -> RankerScorer:
        return RankerScorer.of(self.ranker, profiles)


def releasable(model: type[Model]) -> bool:
    """Say whether `noisyrec release` can train this class. Pass a model's private one, if any.

    It needs a ranker, and must protect a whole user with sums of integers or read no other user.
    """
    if not issubclass(model, RankerModel):
        return False
    if model.units:
        return "user" in model.units and model.rounds_parts
    return not model.reads_other_users and not model.feedback
