"""The files of a study, as docs/results.md describes them."""

import json
import math

import pandas as pd
import pytest
from samples import ROOT, orders, pair_set
from workspace import BIN, Workspace

from noisyrec.config.check import check_config
from noisyrec.config.yaml_file import read_config
from noisyrec.pipeline.plan.grid import plan_study

RUN = ["dataset", "protocol", "model", "mechanism", "epsilon", "seed"]
OPTIONAL = ["attribute", "member", "across"]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("work"))
    space.run_without_snakemake(
        models=["LightGCN", "recbole.BPR"], epsilons=[0.1], k=7, training={"epochs": 4}
    )
    return space


def test_tables_have_their_columns_and_one_row_per_key(space):
    keys = {
        "summary": [*RUN[:-1], "group", "metric"],
        "per_seed": [*RUN, "group", "metric"],
        "datasets": RUN[:2],
        "runs": [*RUN, "fold"],
        "learning_curves": [*RUN, "epoch"],
    }
    for name, key in keys.items():
        table = space.table(name)
        assert not table.duplicated(key).any()
        empty = {column: [""] for column in [*table.select_dtypes("number"), *OPTIONAL]}
        file = space.folder / "results" / "small" / f"{name}.csv"
        as_csv = pd.read_csv(file, keep_default_na=False, na_values=empty)
        pd.testing.assert_frame_equal(as_csv, table, check_dtype=False)
    runs = space.table("runs")
    assert (
        runs[["mechanism", "epsilon"]].to_numpy().tolist()
        == [["none", math.inf], ["one-bit", 0.1]] * 2
    )
    assert runs["epochs"].tolist() == [4] * 4
    assert not space.table("per_user").duplicated([*RUN, "user"]).any()


def test_ids_come_through_exactly(space):
    ratings = orders()
    positives = ratings[ratings["rating"] >= ratings["rating"].mean()]
    assert pair_set(space.files("split")[0]) == pair_set(positives)
    for lists in space.files("recommendations"):
        assert set(lists["user"]) == set(positives["user"])
        assert set(lists["item"]) == set(positives["item"])


def test_lists_hold_every_item_that_is_not_masked(space):
    fakes_in_the_test_set = 0
    for split, trained_on, lists in zip(
        *map(space.files, ("split", "training_data", "recommendations")), strict=True
    ):
        parts = {part: pair_set(rows) for part, rows in split.groupby("part")}
        masked = (pair_set(trained_on) | parts["valid"]) - parts["test"]
        everything = {(user, item) for user in set(split["user"]) for item in set(split["item"])}
        assert pair_set(lists) == everything - masked
        assert lists["rank"].equals(lists.groupby("user").cumcount().astype("int32") + 1)
        assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()
        fakes_in_the_test_set += len(pair_set(trained_on) & parts["test"])
    assert fakes_in_the_test_set > 0


def test_the_summary_follows_from_the_stored_lists(space):
    split = space.files("split")[0]
    phi = split["item"].value_counts() / split["user"].nunique()
    test = split[split["part"] == "test"].groupby("user")["item"].agg(set)
    summary = (
        space.table("summary").query("group == 'all'").set_index(["model", "epsilon", "metric"])
    )
    for run, lists in zip(
        space.table("runs").itertuples(), space.files("recommendations"), strict=True
    ):
        top = lists[lists["rank"] <= 7].groupby("user")["item"].agg(set)
        expected = {
            "recall": pd.Series([len(top[u] & test[u]) / len(test[u]) for u in test.index]).mean(),
            "arp": top.map(lambda items: phi[list(items)].mean()).mean(),
        }
        if run.mechanism == "none":
            base = top
        else:
            distances = pd.Series(
                [1 - len(top[u] & base[u]) / len(top[u] | base[u]) for u in top.index]
            )
            expected["jaccard"] = distances[distances > 0].mean()
        for metric, value in expected.items():
            assert summary.loc[(run.model, run.epsilon, metric), "value"] == pytest.approx(value)


def test_models_share_one_perturbation(space):
    assert space.table("runs").groupby("epsilon")["training_data"].nunique().tolist() == [1, 1]


def test_the_provenance_has_the_settings_and_the_versions(space):
    folder = space.folder / "results" / "small"
    record = json.loads((folder / "provenance.json").read_text())
    assert record["format_version"] == 1
    assert record["config"]["hyperparameters"]["shop"]["LightGCN"]["learning_rate"] == 0.003
    assert record["versions"]["recbole"] == ["1.2.0"]
    assert not {"saved", "log_tensorboard"} & {entry.name for entry in space.folder.iterdir()}


def planned_trainings(name):
    file = ROOT / name
    return len(plan_study(check_config(read_config(file), [file])).jobs("train"))


DOCUMENTED = {"demo": 45, "muellner2024": 360, "ekstrand2017": 150, "muellner2024-enmf": 40}


@pytest.mark.parametrize("study", sorted(file.stem for file in ROOT.glob("studies/*.yaml")))
def test_a_shipped_study_is_planned_from_an_empty_folder_at_its_documented_size(folder, study):
    trainings = planned_trainings(f"studies/{study}.yaml")
    assert trainings == DOCUMENTED[study] if study in DOCUMENTED else trainings


@pytest.mark.slow
def test_the_default_study_is_the_documented_grid_and_a_config_replaces_it(folder):
    space = Workspace(folder)

    def trainings(*arguments):
        output = space.call([BIN / "noisyrec", "run", "--dry-run", "-d", folder, *arguments])
        return next(
            int(line.split()[1]) for line in output.splitlines() if line.startswith("train ")
        )

    assert trainings() == planned_trainings("config.yaml")
    fewer = ["--config", "epsilons=[1e-1]", "models=[ENMF]", "seeds=[0,1,2]"]
    assert trainings("--configfile", ROOT / "studies" / "demo.yaml", *fewer) == 6
    (folder / "mine.yaml").write_text("{datasets: [ml-100k], models: [ENMF], epsilons: []}")
    assert "Study mine" in space.noisyrec("status", "--configfile", folder / "mine.yaml")


@pytest.mark.slow
@pytest.mark.gpu(real=True)
def test_the_gpu_profile_trains_on_the_card(tmp_path):
    space = Workspace(tmp_path)
    space.run(
        "--profile",
        "profiles/gpu",
        models=["ENMF", "LightGCN", "MultVAE", "recbole.BPR"],
        training={"epochs": 4},
    )
    recipes = [json.loads(file.read_text()) for file in space.cached("train/*/recipe.json")]
    assert [recipe["settings"]["schedule"]["device"] for recipe in recipes] == ["cuda"] * 8
    assert (
        space.table("summary").query("metric == 'recall' and group == 'all'")["value"] > 0
    ).all()
