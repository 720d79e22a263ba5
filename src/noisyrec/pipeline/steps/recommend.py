"""Store each test user's list and the ranks of their test items; and the same for validation."""

from pathlib import Path

from scipy.sparse import csr_array

from noisyrec.analysis.metrics.decoys import SampledDecoys
from noisyrec.analysis.results.lists import write_ranking
from noisyrec.data.matrix import resized, union, without
from noisyrec.data.splits.split import Split, Stage
from noisyrec.models.ranking import rank
from noisyrec.models.scores import load_scorers
from noisyrec.pipeline.specs.models import Recommend
from noisyrec.pipeline.steps.model_inputs import scorer_at
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Recommend) -> None:
    data, trained = Split(Path(spec.split)), load_scorers(Path(spec.model.folder))
    for name in ("test", "valid"):
        stage, sampled = data.stage(name), None
        if spec.decoys and name == "test":
            rows = stage.cropped(data.all_rows[data.takes_part])
            sampled = SampledDecoys(rows, spec.decoys, spec.decoy_seed)
        scorer, users = scorer_at(stage, trained[name], data, spec.model.spec), stage.users
        masked = stage.cropped(_masked(stage, data, spec))
        ranking = rank(scorer, users, masked, stage.targets, spec.depth, task.threads, sampled)
        write_ranking(task.out, name, data.index, ranking, users, stage.targets)


def _masked(stage: Stage, data: Split, spec: Recommend) -> csr_array:
    if spec.mask == "original" or data.repeats:
        return stage.masked
    stored = resized(stage.training_data(Path(spec.training_data)), data.index.shape)
    masked = union(stored, without(stage.masked, stage.known))
    # As in RecBole, a test item is never masked, even where the mechanism added it as a fake.
    can_be_hit = stage.name == "test" or spec.fakes_count_in_validation
    return without(masked, stage.targets) if can_be_hit else masked
