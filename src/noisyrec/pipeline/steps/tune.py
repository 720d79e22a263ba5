"""Choose the point of a grid that has the best validation recall without DP."""

import json
import logging
from pathlib import Path

import pandas as pd

from noisyrec.errors import UserError
from noisyrec.pipeline.specs.models import Tune
from noisyrec.pipeline.steps.task import Task

log = logging.getLogger(__name__)


def run(task: Task, spec: Tune) -> None:
    candidates = spec.candidates
    curves = [pd.read_parquet(Path(folder) / "curve.parquet") for folder in spec.trainings]
    recalls = pd.Series([curve.loc[curve["kept"], "valid_recall"].item() for curve in curves])
    if recalls.isna().all():
        raise UserError("every point of the grid diverged. Try a lower `learning_rate`.")
    best = recalls.idxmax()
    log.info(f"chose {candidates[best]}, with a validation recall of {recalls[best]:.4f}")
    (task.out / "choice.json").write_text(json.dumps(candidates[best]))
    tried = [json.dumps(point) for point in candidates]
    table = pd.DataFrame({"hyperparameters": tried, "valid_recall": recalls})
    table.assign(chosen=table.index == best).to_parquet(task.out / "candidates.parquet")
