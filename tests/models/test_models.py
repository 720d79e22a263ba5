"""What every model must do, on either engine."""

import pickle

import numpy as np
import pytest
import torch
from recbole.data.utils import create_samplers, get_dataloader
from samples import all_scores, build_learner, fit_outright, matrix, random_rows, two_tastes
from torch.utils._python_dispatch import TorchDispatchMode

from noisyrec.data.matrix import without
from noisyrec.errors import UserError
from noisyrec.kernels import cpu
from noisyrec.kernels.cpu import CpuKernels
from noisyrec.models.recbole import settings as recbole
from noisyrec.models.recbole.setup import configure, datasets
from noisyrec.models.training.by_epochs import Validation, best_epoch, run_epochs
from noisyrec.models.training.schedule import Schedule
from noisyrec.serving.histories import Histories

QUICK = {
    "ENMF": {"embedding_size": 2, "dropout_prob": 0.1, "learning_rate": 0.05},
    "LightGCN": {"embedding_size": 8, "learning_rate": 0.02},
    "MultVAE": {"mlp_hidden_size": [16], "latent_dimension": 4, "learning_rate": 0.02},
}


def train(model, rows, valid, kernels, checkpoint, epochs, seed=0, **settings):
    torch.manual_seed(0)
    learner = build_learner(model, rows, kernels, seed, **settings)
    validation = Validation(rows, valid, kernels)
    schedule = Schedule(epochs=epochs, patience=100, checkpoint_seconds=np.inf)
    trained = run_epochs(
        learner, lambda: validation.recall(learner.score_blocks(rows.shape)), checkpoint, schedule
    )
    return trained.scorer, trained.curve


def stored_scores(scorer, n_users):
    return pickle.loads(pickle.dumps(scorer)).scores(np.arange(n_users))


@pytest.mark.parametrize("model", QUICK)
def test_finds_planted_tastes_and_stores_its_best_epoch(model, kernels, tmp_path):
    rows, valid = two_tastes()
    scorer, curve = train(model, rows, valid, kernels, tmp_path / "checkpoint", 40, **QUICK[model])
    assert best_epoch(curve).valid_recall > 0.9  # Chance is 0.26.
    scores = torch.tensor(stored_scores(scorer, 60), device=kernels.device)
    recall = Validation(rows, valid, kernels).recall([(slice(0, 60), scores)])
    assert recall == pytest.approx(best_epoch(curve).valid_recall)


@pytest.mark.parametrize("model", QUICK)
@pytest.mark.parametrize(
    "dense",
    [np.zeros((3, 4)), np.ones((3, 4)), np.tri(5, 4, -1)],
    ids=["no rows", "every row", "both"],
)
def test_copes_with_empty_and_full_users(model, dense, kernels):
    learner = build_learner(model, matrix(dense), kernels, **QUICK[model])
    assert np.isfinite([learner.train_epoch(), learner.train_epoch()]).all()
    scores = all_scores(learner)
    assert scores.shape == dense.shape
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("model", QUICK)
def test_only_the_seed_changes_the_result_not_the_threads(model, monkeypatch):
    monkeypatch.setattr(cpu, "PANEL", 16)
    rows = random_rows(90, 120, density=0.3)

    def scores(seed, threads):
        learner = build_learner(model, rows, CpuKernels(threads), seed)
        for _ in range(3):
            learner.train_epoch()
        return all_scores(learner)

    assert np.array_equal(scores(1, threads=1), scores(1, threads=3))
    assert not np.array_equal(scores(1, threads=1), scores(2, threads=1))


class LargestTensor(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.cells = max(self.cells, result.numel())
        return result


@pytest.mark.parametrize("model", QUICK)
def test_one_huge_profile_makes_no_users_by_items_tensor(model):
    size = 8000
    rows = matrix(np.eye(1)).tolil()
    rows.resize(size, size)
    rows[0, 1:] = 1
    rows.setdiag(1)
    rows, kernels = rows.tocsr(), CpuKernels()
    with LargestTensor() as largest:
        learner = build_learner(model, rows, kernels, **QUICK[model])
        learner.train_epoch()
        Validation(rows, rows, kernels).recall(learner.score_blocks(rows.shape))
    assert size < largest.cells < size * size / 7


def test_every_general_and_sequential_model_of_recbole_is_run_or_refused():
    folders = [
        recbole.package_folder() / "model" / f"{kind}_recommender"
        for kind in ("general", "sequential")
    ]
    modules = [module for folder in folders for module in folder.glob("[a-z]*.py")]
    listed = [name.lower() for name in (*recbole.RUNNABLE, *recbole.REFUSED)]
    assert sorted(listed) == sorted(module.stem for module in modules)


def test_validation_recall_is_that_of_recboles_evaluator():
    rows, valid, kernels = random_rows(40, 90), random_rows(40, 90, 0.05, seed=1), CpuKernels()
    assert rows.multiply(valid).nnz  # As when the mechanism adds a validation item as a fake.
    learner = build_learner("recbole.BPR", rows, kernels)
    learner.train_epoch()
    config = configure("BPR", {}, torch.device("cpu"), 0)
    parts = datasets(config, rows, valid, valid)
    loader = get_dataloader(config, "valid")(
        config, parts[1], create_samplers(config, parts[0], parts)[1]
    )
    expected = learner.trainer.evaluate(loader, load_best_model=False)["recall@10"]
    validation = Validation(without(rows, valid), valid, kernels)
    assert round(validation.recall(learner.score_blocks(rows.shape)), 4) == expected > 0


def test_a_setting_that_breaks_recbole_gets_one_line_and_so_does_a_lack_of_memory():
    rows = random_rows(9, 20)
    offered = {"histories": Histories(rows), "device": torch.device("cpu")}
    # A fifth of four items is none to predict.
    settings = {"MAX_ITEM_LIST_LENGTH": 4, "mask_ratio": 0.2, "ft_ratio": 0}
    learner = fit_outright("recbole.BERT4Rec", rows, offered=offered, **settings)
    with pytest.raises(UserError, match="Check that the hyperparameters suit"):
        learner.train_epoch()

    learner.trainer._train_epoch = lambda *_: torch.empty(2**58)
    with pytest.raises(UserError, match="ran out of memory"):
        learner.train_epoch()


@pytest.mark.parametrize("name", ["recbole.BPR", "recbole.BERT4Rec"])
def test_recbole_names_the_user_it_cannot_sample_for(name):
    rows = matrix(np.tri(4))
    offered = {"histories": Histories(rows), "device": torch.device("cpu")}
    with pytest.raises(UserError, match="a user has every item"):
        fit_outright(name, rows, offered=offered)
