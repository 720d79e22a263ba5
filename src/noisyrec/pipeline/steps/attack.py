"""Run one attack on a run's stored rows, its lists or its model, and measure it for each group."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.analysis.results.lists import read_lists
from noisyrec.analysis.results.user_groups import user_groups
from noisyrec.analysis.statistics.attack_measures import measure
from noisyrec.analysis.statistics.summary import members_of
from noisyrec.attacks.contract import Truth, checked_results
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.data.splits.split import Split
from noisyrec.loading import load
from noisyrec.models.building import model_class, scorer_for
from noisyrec.models.contract import Model
from noisyrec.models.scores import Scorer, load_scorers
from noisyrec.parallel import limit_libraries
from noisyrec.pipeline.specs.models import TrainedModel
from noisyrec.pipeline.specs.privacy import Attack, TopK
from noisyrec.pipeline.steps.model_inputs import scorer_at
from noisyrec.pipeline.steps.task import Task
from noisyrec.serving.histories import Histories
from noisyrec.streams import stream

ATTACK_STREAM = 8


def run(task: Task, spec: Attack) -> None:
    data = Split(Path(spec.split))
    groups = user_groups(data, spec.attributes).reset_index(drop=True)
    tastes = Popularity.of(data.all_rows).among(data.takes_part).groups
    members = members_of(pd.DataFrame({"popularity_group": tastes}), groups)
    # Activity is a group, and not an attribute to guess.
    given = pd.read_parquet(Path(spec.attributes, "groups.parquet")) if spec.attributes else []
    rows = data.training_rows(), data.part("test"), data.all_rows[data.takes_part]
    train, test, profiles = map(data.last_training.cropped, rows)
    truth = Truth(train, test, profiles, groups[list(given)])
    attack, seen = load(spec.code), _seen(data, spec)
    limit_libraries()
    # One stream for all runs, so that every setting is asked the same questions.
    results = checked_results(attack(seen, truth, stream(ATTACK_STREAM, 0)), len(groups))
    measure(results, members).to_parquet(task.out / "figures.parquet")


def _seen(data: Split, spec: Attack) -> csr_array | Queries:
    stage = data.stage("test")
    match spec.target:
        case TopK(lists=folder, k=k):
            users, items, ranks, _ = read_lists(Path(folder), "test", data.index)
            return from_pairs(users[ranks <= k], items[ranks <= k], stage.index.shape)
        case TrainedModel(folder=folder, spec=training):
            trained, model = load_scorers(Path(folder))["test"], model_class(training.model)
            scorer = scorer_at(stage, trained, data, training)
            has_ages = data.by_time and not training.privacy.perturbs_rows
            asked = _AskedWithoutTimes(trained, model, has_ages)
            takes_profiles = model.scores_new_users or training.true_profiles
            return Queries(scorer, stage.index.shape[1], asked if takes_profiles else None)
    return data.last_training.training_data(Path(spec.training_data))


@dataclass(frozen=True)
class _AskedWithoutTimes:
    """A trained model, to which all the rows of an attacker's profile are equally recent."""

    trained: Any
    model: type[Model]
    has_ages: bool

    def for_profiles(self, profiles: csr_array) -> Scorer:
        histories = Histories(profiles)
        if self.has_ages:
            histories = Histories.of_events(*pairs(profiles), profiles.shape, np.ones(profiles.nnz))
        return scorer_for(self.trained, self.model, histories)
