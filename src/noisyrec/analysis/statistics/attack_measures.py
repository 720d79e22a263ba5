"""From one run's guesses to each group's figures, with their jackknife samples."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from noisyrec.analysis.results.keys import Group
from noisyrec.analysis.statistics.jackknife import blocks_of, mean_of_cases
from noisyrec.attacks.contract import Guesses, Successes

# Where scores are cut into yes and no. A guarantee says most at a low rate.
FALSE_POSITIVE_RATE = 0.05
COLUMNS = "attribute group group_attribute member metric inverted users blocks trials samples"


@dataclass(frozen=True)
class _Figure:
    metric: str
    # The value, and then the value without each block of users.
    samples: np.ndarray
    # Whom it is about, and the number of answers that its rarer kind of question has.
    users: np.ndarray
    trials: int
    # With yes and no swapped, for an attack that does worse than chance.
    inverted: bool = False


def measure(
    results: Sequence[Guesses | Successes], members: Mapping[Group, np.ndarray]
) -> pd.DataFrame:
    """Return a row for each figure that a group can give. `members` marks each group's users."""
    found: list[tuple[str | None, Group, _Figure]] = []
    by_attribute = defaultdict(list)
    for result in results:
        if isinstance(result, Successes):
            figures = _means(f"{result.name}_pct", result.users, result.chances, members)
            found += [(None, group, figure) for group, figure in figures]
        else:
            by_attribute[result.attribute].append(result)
    for attribute, guesses in by_attribute.items():
        found += [(attribute, group, figure) for group, figure in _areas(guesses, members)]
        if attribute is None:
            found += [(None, group, figure) for group, figure in _rates(guesses[0], members)]

    def row(attribute: str | None, group: Group, figure: _Figure) -> tuple[object, ...]:
        users = np.flatnonzero(np.bincount(figure.users))
        blocks = np.count_nonzero(np.bincount(blocks_of(len(members[group]))[users]))
        names = attribute, group.group, group.attribute, group.member, figure.metric
        return *names, figure.inverted, len(users), blocks, figure.trials, figure.samples

    return pd.DataFrame([row(*one) for one in found], columns=COLUMNS.split())


def _means(
    metric: str, users: np.ndarray, values: np.ndarray, members: Mapping[Group, np.ndarray]
) -> Iterator[tuple[Group, _Figure]]:
    for group, belongs in members.items():
        if (own := belongs[users]).any():
            samples = mean_of_cases(users[own], values[own], len(belongs))
            yield group, _Figure(metric, samples, users[own], own.sum())


def _rates(
    guesses: Guesses, members: Mapping[Group, np.ndarray]
) -> Iterator[tuple[Group, _Figure]]:
    """Yield each group's true and false positive rates, at one threshold for all groups."""
    answers = guesses.right_answers
    if answers.all() or not answers.any():
        return
    for inverted in (False, True):
        if guesses.scores.dtype == bool:
            yes = guesses.scores != inverted
        else:
            scores = guesses.scores * (-1.0 if inverted else 1.0)
            rates, _, thresholds = roc_curve(answers, scores, drop_intermediate=False)
            yes = scores >= thresholds[rates <= FALSE_POSITIVE_RATE][-1]
        for metric, asked in (("tpr", answers), ("fpr", ~answers)):
            for group, figure in _means(metric, guesses.users[asked], yes[asked], members):
                yield group, replace(figure, inverted=inverted)


def _areas(
    guesses: Sequence[Guesses], members: Mapping[Group, np.ndarray]
) -> Iterator[tuple[Group, _Figure]]:
    """Yield each group's AUC, as the mean over the values of the attribute that is guessed.

    A group of that same attribute is set against all other users.
    """
    for group, belongs in members.items():
        if group.attribute is not None and group.attribute == guesses[0].attribute:
            everyone = np.ones_like(belongs)
            found = [_area(one, everyone) for one in guesses if one.value == group.member]
        else:
            found = [_area(one, belongs) for one in guesses]
        if areas := [area for area in found if area]:
            samples = np.mean([area.samples for area in areas], axis=0)
            users = np.concatenate([area.users for area in areas])
            # As many as would give one area the variance of their mean.
            trials = int(len(areas) ** 2 / sum(1 / area.trials for area in areas))
            figure = _Figure("auc", samples, users[belongs[users]], trials)
            yield group, figure
            yield group, replace(figure, samples=1 - samples, inverted=True)


def _area(guesses: Guesses, belongs: np.ndarray) -> _Figure | None:
    """Return a group's AUC, with jackknife samples to first order (DeLong 1988)."""
    own = belongs[guesses.users]
    users, answers = guesses.users[own], guesses.right_answers[own]
    scores = guesses.scores[own].astype(float)
    if answers.all() or not answers.any():
        return None
    yes, no = scores[answers], scores[~answers]
    beaten = _share_below(yes, no)
    area = beaten.mean()
    changes = (
        mean_of_cases(users[answers], beaten, len(belongs))
        + mean_of_cases(users[~answers], 1 - _share_below(no, yes), len(belongs))
        - 2 * area
    )
    changes[0] = 0
    # Each pair of users then counts twice, once in each role, which doubles the variance of chance.
    widening = math.sqrt(2) if guesses.cross_validated else 1
    return _Figure("auc", area + widening * changes, users, min(len(yes), len(no)))


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of `others` below each score. A tie counts as half."""
    others = np.sort(others)
    return (others.searchsorted(scores) + others.searchsorted(scores, "right")) / 2 / len(others)
