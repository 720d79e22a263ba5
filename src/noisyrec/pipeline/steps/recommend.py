"""Store each test user's list and the ranks of their test items; and the same for validation."""

from pathlib import Path

import numpy as np

from noisyrec.analysis.metrics.decoys import SampledDecoys
from noisyrec.analysis.results.lists import write_ranking
from noisyrec.data.matrix import lengths, union, without
from noisyrec.data.splits.split import Split
from noisyrec.models.ranking import rank
from noisyrec.models.stored import load_scorer
from noisyrec.pipeline.specs.models import Recommend
from noisyrec.pipeline.steps.profiles import for_split
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Recommend) -> None:
    data = Split(Path(spec.split))
    test, valid = data.part("test"), data.part("valid")
    trained = for_split(load_scorer(Path(spec.training)), data, spec)
    if spec.mask == "original":
        for_valid = data.known()
        for_test = union(for_valid, valid)
    else:
        # As in RecBole, a test item is never masked, even where the mechanism added it as a fake.
        known = data.training_data(Path(spec.training_data))
        for_valid = without(known, valid) if spec.fakes_count_in_validation else known
        for_test = without(union(known, valid), test)
    sampled = None
    if spec.decoys:
        sampled = SampledDecoys(data.all_rows[data.takes_part], spec.decoys, spec.decoy_seed)

    users = np.flatnonzero(lengths(test))
    ranking = rank(trained, users, for_test, test, spec.depth, task.threads, sampled)
    write_ranking(task.out, "test", data.index, ranking, users, test)
    users = np.flatnonzero((data.is_new | (lengths(test) > 0)) & (lengths(valid) > 0))
    ranking = rank(trained, users, for_valid, valid, spec.depth, task.threads)
    write_ranking(task.out, "valid", data.index, ranking, users, valid)
