"""Run one attack on a run's stored rows, its lists or its model, and measure it for each group."""

from pathlib import Path

import pandas as pd
from scipy.sparse import csr_array

from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.analysis.results.lists import read_lists
from noisyrec.analysis.results.user_groups import user_groups
from noisyrec.analysis.statistics.attack_measures import measure
from noisyrec.analysis.statistics.summary import members_of
from noisyrec.attacks.checks import checked_results
from noisyrec.attacks.contract import Truth
from noisyrec.attacks.queries import Queries
from noisyrec.data.matrix import from_pairs
from noisyrec.data.splits.split import Split
from noisyrec.loading import load
from noisyrec.models.stored import load_scorer
from noisyrec.parallel import limit_libraries
from noisyrec.pipeline.specs.attacks import Attack, QueriedModel, TopK
from noisyrec.pipeline.steps.profiles import for_split
from noisyrec.pipeline.steps.task import Task
from noisyrec.streams import stream

ATTACK_STREAM = 8


def run(task: Task, spec: Attack) -> None:
    data = Split(Path(spec.split))
    groups = user_groups(data, spec.attributes).reset_index(drop=True)
    tastes = Popularity.of(data.all_rows).among(data.takes_part).groups
    members = members_of(pd.DataFrame({"popularity_group": tastes}), groups)
    # Activity is a group, and not an attribute to guess.
    given = pd.read_parquet(Path(spec.attributes, "groups.parquet")) if spec.attributes else []
    profiles = data.all_rows[data.takes_part]
    truth = Truth(data.part("train"), data.part("test"), profiles, groups[list(given)])
    attack, seen = load(spec.code), _seen(data, spec)
    limit_libraries()
    # One stream for all runs, so that every setting is asked the same questions.
    results = checked_results(attack(seen, truth, stream(ATTACK_STREAM, 0)), len(groups))
    measure(results, members).to_parquet(task.out / "figures.parquet")


def _seen(data: Split, spec: Attack) -> csr_array | Queries:
    match spec.target:
        case TopK(lists=folder, k=k):
            users, items, ranks, _ = read_lists(Path(folder), "test", data.index)
            return from_pairs(users[ranks <= k], items[ranks <= k], data.index.shape)
        case QueriedModel(scoring=scoring, scores_new_users=takes_profiles):
            trained = load_scorer(Path(scoring.training))
            scorer = for_split(trained, data, scoring)
            return Queries(scorer, data.index.shape[1], trained if takes_profiles else None)
    return data.training_data(Path(spec.training_data))
