"""What every model and every mechanism must do, ours or a user's."""

import math
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from inprocess import plan
from samples import ROOT, examples, random_rows, two_tastes

from noisyrec.config.lookup import mechanism_named, model_named
from noisyrec.config.names import MECHANISMS, MODELS
from noisyrec.cost import DataSize
from noisyrec.data.matrix import from_pairs, pairs, with_values
from noisyrec.loading import forget_own_modules, load, search_in
from noisyrec.models.building import needs_ages, scorer_for
from noisyrec.models.epochs import EpochModel
from noisyrec.models.recbole.settings import SEQUENTIAL
from noisyrec.models.training import at_once, by_epochs
from noisyrec.models.training.inputs import Training, ValidationRows
from noisyrec.models.training.schedule import Schedule
from noisyrec.privacy.mechanisms.mechanism import perturbed
from noisyrec.serving.histories import Histories

ROWS, VALID = two_tastes(n_users=12, n_items=44)
HISTORIES = Histories.of_events(*pairs(ROWS), ROWS.shape, np.random.default_rng(0).random(ROWS.nnz))
WITH_USER_VECTORS = {"Caser", "FOSSIL", "FPMC", "HGN", "HRM", "NPE", "SHAN", "TransRec"}
# Defaults that are too large for 44 items, or for a quick test.
SMALLER = {
    "mine:PureSVD": {"rank": 5},
    "recbole.ADMMSLIM": {"lambda1": 0.1},
    "recbole.NCEPLRec": {"rank": 8},
    "recbole.ItemKNN": {"k": 10},
    "recbole.DGCF": {"train_batch_size": 48},
    "recbole.ConvNCF": {"cnn_channels": [1, 2, 2, 2, 2]},
    "recbole.NextItNet": {"block_num": 1},
    "recbole.NNCF": {"num_conv_kernel": 4},
    "recbole.RecVAE": {"hidden_dimension": 16, "latent_dimension": 4},
    "MultVAE": {"mlp_hidden_size": [16, 8], "latent_dimension": 4},
}


@pytest.fixture(autouse=True)
def _mine(folder):
    (folder / "mine.py").write_text("\n\n".join(examples("extending.md")))
    search_in([str(folder)])
    forget_own_modules()


@pytest.mark.usefixtures("_parsed_once")
@pytest.mark.parametrize("name", [*MODELS, "mine:PureSVD", "mine:Autoencoder"])
def test_a_model(name, folder):
    entry, everyone = model_named(name), np.arange(ROWS.shape[0])
    is_sequential = name.removeprefix("recbole.") in SEQUENTIAL
    smaller = SMALLER.get(name, {}) | ({"MAX_ITEM_LIST_LENGTH": 5} if is_sequential else {})
    model, settings = entry.abilities, entry.schema(**smaller).model_dump()
    ratings = np.random.default_rng(0).integers(2, 6, ROWS.nnz).astype(np.float32)
    rows = with_values(ROWS, ratings) if model.feedback else ROWS
    has_epochs = issubclass(model, EpochModel)
    histories = HISTORIES if needs_ages(model) else Histories(rows)
    inputs = {"epsilon": math.inf, "features": random_rows(ROWS.shape[1], 8)}
    inputs |= {"feature_columns": [], "histories": HISTORIES if needs_ages(model) else None}

    def trained(seed=0, epochs=3, checkpoint="unbroken", every=math.inf):
        given = Training(
            model,
            settings,
            own := rows.copy(),
            ValidationRows(VALID, ROWS),
            np.random.default_rng(seed),
            inputs,
            schedule=Schedule(epochs=epochs, patience=9, checkpoint_seconds=every),
            checkpoint=folder / checkpoint,
        )
        found = (by_epochs if has_epochs else at_once).train(given)
        assert (own != rows).nnz == 0
        scorer = pickle.loads(pickle.dumps(found.scorer))
        return (
            scorer,
            np.array(scorer.scores(everyone)),
            [point.valid_recall for point in found.curve],
        )

    scorer, scores, curve = trained()
    assert scores.shape == rows.shape
    assert (scores < np.inf).all()
    assert np.isfinite(scores).mean() > (0.3 if name == "History" else 0.4)
    assert all(0 <= recall <= 1 for recall in curve)

    # The same seed gives the same model, even through a checkpoint; and any seed, if it says so.
    if has_epochs:
        trained(epochs=2, checkpoint="broken", every=0)  # Leaves the checkpoint of epoch 1.
        assert (folder / "broken").exists() == (len(curve) > 1)
    _, again, same_curve = trained(seed=int(model.deterministic), checkpoint="broken")
    np.testing.assert_array_equal(again, scores)
    assert same_curve == curve
    assert {file.name for file in folder.iterdir()} <= {"mine.py", "broken"}

    if is_sequential:
        assert np.array_equal(scorer_for(scorer, model, histories).scores(everyone), scores)
    if model.scores_new_users and name.removeprefix("recbole.") not in WITH_USER_VECTORS:
        # A profile is scored alone, whatever its number and whoever comes with it.
        alone = scorer_for(scorer, model, histories[[5]]).scores(np.array([0]))
        with_others = scorer_for(scorer, model, histories[::-1]).scores(everyone)[::-1]
        np.testing.assert_allclose(alone[0], with_others[5], rtol=1e-3, atol=1e-4)
        # As a new user, a known one is their own neighbour; and iALS solves where it only stepped.
        if not name.startswith(("UU", "iALS")):
            np.testing.assert_allclose(with_others, scores, rtol=1e-3, atol=1e-5)

    for estimate in (model.cost, model.scoring_cost):
        small, large = (estimate(DataSize(n, n, 10 * n, n), settings) for n in (100, 1000))
        assert 0 <= small.megabytes <= large.megabytes
        assert 0 <= small.seconds <= large.seconds


@pytest.mark.parametrize("name", [*MECHANISMS, "mine:drop_rows"])
@pytest.mark.parametrize("epsilon", [0, 1, 50])
def test_a_mechanism(name, epsilon):
    entry = mechanism_named(name)
    groups = {"groups": np.resize(["F", "M", "NA"], ROWS.shape[0])} if entry.needs_groups else {}
    # The first user has no rows.
    users, items = pairs(ROWS)
    rows = from_pairs(users[users > 0], items[users > 0], ROWS.shape)

    def output(seed):
        given = rows.copy()
        found = perturbed(
            partial(load(entry.code), **groups), given, epsilon, np.random.default_rng(seed)
        )
        assert (given != rows).nnz == 0
        assert found.has_canonical_format
        assert set(found.data) == {1}
        return found.toarray()

    assert np.array_equal(output(0), output(0))
    assert np.array_equal(output(0), output(1)) == (epsilon == 50)
    assert np.array_equal(output(0), rows.toarray()) == (epsilon == 50)


@pytest.mark.slow
def test_planning_imports_no_torch_and_importing_the_package_nothing(shop):
    script = f"""
import sys
import noisyrec
assert "numpy" not in sys.modules
from pathlib import Path
from noisyrec.config.check import check_config
from noisyrec.pipeline.plan.grid import plan_study
study = {{"datasets": ["ml-100k"], "models": {[*MODELS]}, "epsilons": [1]}}
study["mechanisms"] = {[*MECHANISMS, "central-user"]}
plan_study(check_config(study, [Path("study.yaml")]))
assert not {{"torch", "recbole", "opacus", "sklearn"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_or_mistyped_setting(folder):
    (folder / "wrong.py").write_text(
        "from noisyrec.pipeline.specs.privacy import Perturb\n"
        "Perturb(split='a', seed=1)\n"
        "Perturb(split='a', sead=1)\n"
        "Perturb(split='a', seed='1')\n"
        "Perturb(split='a').sead\n"
        "Perturb(split='a').seed = 2\n"
    )
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--no-site-packages",
        "--follow-imports=silent",
        "wrong.py",
    ]
    environment = {"MYPYPATH": str(ROOT / "src")}
    lines = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in lines.splitlines() if ": error" in line] == [*"3456"]


def test_each_step_takes_the_spec_that_names_it(shop):
    study = {"models": ["iALS"], "mechanisms": ["one-bit", "central-user"], "epsilons": [1]}
    study |= {"tuning": {"iALS": {"sweeps": [1]}}, "rerankers": {"xquad": [1]}, "audit": {}}
    kinds = {type(job.spec) for job in plan(**study, datasets=["ml-1m"]).jobs()}
    assert len(kinds) == 13
    for kind in kinds:
        assert load(f"noisyrec.pipeline.steps.{kind.step}:run").__annotations__["spec"] is kind


def test_a_snapshot_comes_back_on_the_cpu():
    model = EpochModel()
    model.device = torch.device("cuda", 1)
    assert model.snapshot().model.device == torch.device("cpu")
