import json

import pandas as pd
import pytest
from inprocess import plan, run
from samples import SHOP

from noisyrec.errors import UserError

STUDY = SHOP | {"training": {"epochs": 3}}
pytestmark = pytest.mark.usefixtures("shop")


def candidates(found):
    return found.stored("tune", "candidates.parquet").set_index("hyperparameters")


@pytest.mark.parametrize(("model", "name"), [("ENMF", "embedding_size"), ("UU-B", "neighbours")])
def test_the_best_point_without_dp_serves_every_epsilon_and_seed(model, name):
    study, points = STUDY | {"models": [model], "epsilons": [1]}, (2, 8, 32)
    tuned = run("recommend", **study, seeds=[0, 1], tuning={model: {name: list(points)}})

    def recall_at(value):
        fixed = run("train", **study, hyperparameters={model: {name: value}})
        return fixed.stored("train", "curve.parquet").query("kept")["valid_recall"].item()

    recalls, tried = dict(zip(points, map(recall_at, points), strict=True)), candidates(tuned)
    values = [json.loads(point)[name] for point in tried.index]
    assert dict(zip(values, tried["valid_recall"], strict=True)) == recalls
    best = values[tried["chosen"].argmax()]
    assert recalls[best] == max(recalls.values())

    fixed = run("recommend", **study, seeds=[0, 1], hyperparameters={model: {name: best}})
    assert len(tuned.plan.jobs("recommend")) == len(fixed.plan.jobs("recommend")) >= 3
    for at in range(len(fixed.plan.jobs("recommend"))):
        lists = (
            found.stored("recommend", "recommendations.parquet", at) for found in (tuned, fixed)
        )
        assert pd.DataFrame.equals(*lists)


def test_the_results_say_what_was_tried_and_chosen():
    found = run("report", **STUDY, models=["UU-B"], tuning={"UU-B": {"neighbours": [2, 8]}})
    tried = found.table("tuning").set_index("hyperparameters")
    assert tried[["valid_recall", "chosen"]].equals(candidates(found))
    best = json.loads(tried["chosen"].idxmax())["neighbours"]
    table = (found.folder / "tables/table2_hyperparameters.md").read_text()
    assert f"| neighbours | {best} | tuning |" in table


def test_tuning_is_cached_point_by_point():
    study = STUDY | {"models": ["ENMF"]}
    run("train", **study, tuning={"ENMF": {"embedding_size": [2, 8], "learning_rate": [0.01]}})
    respelt = {"ENMF": {"learning_rate": ["1e-2"], "embedding_size": [8, 2, 8]}}
    assert run("train", **study, tuning=respelt).labels("train") == []
    assert len(run("train", **study, tuning=respelt, seeds=[5]).labels("train")) == 1
    wider = run(
        "train", **study, tuning={"ENMF": {"embedding_size": [2, 4, 8], "learning_rate": [0.01]}}
    )
    assert sum("candidate" in label for label in wider.labels("train")) == 1


def test_a_point_that_diverges_loses():
    study = STUDY | {"models": ["MultVAE"]}
    tried = candidates(run("tune", **study, tuning={"MultVAE": {"learning_rate": [1e30, 0.01]}}))
    assert tried["chosen"].to_dict() == {
        '{"learning_rate": 0.01}': True,
        '{"learning_rate": 1e+30}': False,
    }
    with pytest.raises(UserError, match="every point of the grid diverged"):
        run("train", **study, tuning={"MultVAE": {"learning_rate": [1e30]}})


def test_each_model_has_a_default_grid_that_spares_what_the_config_sets():
    models = ["ENMF", "LightGCN", "MultVAE"]
    study = STUDY | {"models": models, "tuning": dict.fromkeys(models, "default")}
    jobs = plan(**study, hyperparameters={"ENMF": {"embedding_size": 5}}).jobs("tune")
    assert [len(job.spec.candidates) for job in jobs] == [8, 24, 24]
