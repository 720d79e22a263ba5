"""Store each test user's list and the ranks of their test items; and the same for validation."""

from pathlib import Path

import numpy as np

from noisyrec import units
from noisyrec.data.matrix import lengths, union, without
from noisyrec.data.split import Split
from noisyrec.evaluation.decoys import SampledDecoys
from noisyrec.evaluation.lists import write_ranking
from noisyrec.evaluation.ranking import rank
from noisyrec.steps.task import Task


def run(
    task: Task,
    *,
    split: str,
    training_data: str,
    model: str,
    scorer: str,
    depth: int,
    mask: str,
    on_device: bool = False,
    decoys: int = 0,
    decoy_seed: int = 0,
) -> None:
    data = Split(Path(split))
    test, valid = data.part("test"), data.part("valid")
    trained = units.load(scorer).load(Path(model) / "model.bin")
    if on_device:
        trained = trained.on_device(data.part("train"))
    if mask == "original":
        for_valid = data.part("train")
        for_test = union(for_valid, valid)
    else:
        # As in RecBole, a target is never masked, even where the mechanism added it as a fake.
        known = data.training_data(Path(training_data))
        for_valid, for_test = without(known, valid), without(union(known, valid), test)
    sampled = SampledDecoys(data.all_rows[data.takes_part], decoys, decoy_seed) if decoys else None

    users = np.flatnonzero(lengths(test))
    ranking = rank(trained, users, for_test, test, depth, task.threads, sampled)
    write_ranking(task.out, "test", data.index, ranking, users, test)
    users = users[lengths(valid)[users] > 0]
    ranking = rank(trained, users, for_valid, valid, depth, task.threads)
    write_ranking(task.out, "valid", data.index, ranking, users, valid)
