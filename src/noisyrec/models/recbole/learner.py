"""Training with RecBole's model, sampler, batches and optimiser, and our rule for stopping.

Each of its recommenders is an attribute of this module. RecBole itself is imported only to train.
"""

from __future__ import annotations

import logging
import math
import random as python_random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.matrix import lengths
from noisyrec.errors import UserError, explain
from noisyrec.lazy import torch
from noisyrec.models.epochs import EpochModel, factor_cost
from noisyrec.models.recbole import settings as recbole
from noisyrec.models.scores import Scorer
from noisyrec.serving.histories import Histories

log = logging.getLogger(__name__)

# Solved outright, though RecBole does not mark it as a traditional model.
_CLOSED_FORM = {"NCEPLRec"}
# ADMMSLIM and SLIMElastic have no epochs either, but draw random numbers.
_DETERMINISTIC = {"EASE", "ItemKNN"}
_SAME_AS = {"ENMF": "ENMF", "LightGCN": "LightGCN", "MultiVAE": "MultVAE"}


class RecBoleLearner(EpochModel):
    """One of RecBole's general recommenders. RecBole is given the training rows only.

    Models are stored as whole objects: many keep state outside their `state_dict`.
    """

    name: ClassVar[str]
    # Only a sequential model has them.
    histories: Histories | None = None

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, device: torch.device, **settings: Any
    ) -> None:
        from recbole.data.utils import get_dataloader
        from recbole.utils import ModelType, get_model, get_trainer, init_seed

        from noisyrec.models.recbole import setup

        if rows.nnz == 0:
            raise UserError("the mechanism left no training rows, and RecBole needs some.")
        name, self.seed = self.name, int(random.integers(2**32))
        config = setup.configure(name, settings, device, self.seed)
        # Importing RecBole's sequential models turns on this slow aid to debugging.
        torch.autograd.set_detect_anomaly(False)
        init_seed(self.seed, reproducibility=True)
        if self.histories is None:
            [dataset] = setup.datasets(config, rows)
        else:
            dataset = setup.sequence_dataset(config, self.histories)
        sampler = _negative_sampler(config, dataset, rows)
        self.batches = get_dataloader(config, "train")(config, dataset, sampler, shuffle=True)
        with setup.scratch_folder(), _explained():
            model = get_model(name)(config, dataset).to(device)
            self.trainer = get_trainer(config["MODEL_TYPE"], name)(config, model)
            self.trainer.tensorboard.close()
        self.trainer._check_nan = lambda loss: None  # Our loop reports it, with the job's name.
        self.closed_form = config["MODEL_TYPE"] == ModelType.TRADITIONAL or name in _CLOSED_FORM
        self._epochs = 0

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        """Estimate the cost. RecBole holds dense batches, and some models items x items arrays."""
        widths = [settings.get("embedding_size", 64), *settings.get("mlp_hidden_size", [])]
        plain = factor_cost(size, max(widths))
        dense = min(size.users, 4096) * size.items + min(size.items**2, 1e9)
        batches = size.rows / settings["train_batch_size"]
        graph = batches * settings.get("n_layers", 0) * size.rows * max(widths) * 3e-9
        return Cost(2 * plain.megabytes + 800 + dense * 4e-5, 40 * plain.seconds + graph)

    def train_epoch(self) -> float:
        with _explained():
            losses = self.trainer._train_epoch(self.batches, self._epochs)
        self._epochs += 1
        return math.fsum(losses) if isinstance(losses, tuple) else losses

    def score_blocks(self, shape: tuple[int, int]) -> Iterator[tuple[slice, torch.Tensor]]:
        from noisyrec.models.recbole.scorer import score_blocks

        ids = np.arange(shape[0]) + 1
        return score_blocks(self.trainer.model.eval(), ids, self.histories, self.seed)

    def snapshot(self) -> Scorer:
        from noisyrec.models.recbole.scorer import RecBoleScorer

        return RecBoleScorer(self.trainer.model.eval(), self.histories, self.seed)

    def state(self) -> dict[str, Any]:
        trained = (torch.nn.Module, torch.optim.Optimizer)
        return {
            # Together, so that the optimisers still point at the model's weights.
            "trainer": {k: v for k, v in vars(self.trainer).items() if isinstance(v, trained)},
            "python": python_random.getstate(),
            "numpy": np.random.get_state(),
            "batches": self.batches.generator.get_state(),
            "epochs": self._epochs,
        }

    def restore(self, state: dict[str, Any]) -> None:
        vars(self.trainer).update(state["trainer"])
        python_random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        self.batches.generator.set_state(state["batches"].clone())
        self._epochs = state["epochs"]


class SequenceLearner(RecBoleLearner):
    """One of RecBole's sequential recommenders, which learns each event from those before it."""

    scores_new_users = True

    def __init__(
        self, rows: csr_array, random: np.random.Generator, *, histories: Histories, **settings: Any
    ) -> None:
        self.histories = histories
        super().__init__(rows, random, **settings)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        """Estimate the cost: each row is a sequence, which passes through a full softmax."""
        width = settings.get("hidden_size", settings.get("embedding_size"))
        longest, batch = settings["MAX_ITEM_LIST_LENGTH"], settings["train_batch_size"]
        floats = batch * (4 * size.items + 100 * longest * width)
        operations = size.rows * width * (6 * size.items + 300 * longest * width)
        return Cost(800 + (4 * floats + 30 * size.rows * longest) / 1e6, operations / FLOPS)


@cache
def __getattr__(name: str) -> type[RecBoleLearner]:
    if name not in recbole.RUNNABLE:
        raise AttributeError(name)
    abilities = {"deterministic": name in _DETERMINISTIC, "same_as": _SAME_AS.get(name)}
    abilities["personalised"] = name not in ("Pop", "Random")
    base = SequenceLearner if name in recbole.SEQUENTIAL else RecBoleLearner
    return type(name, (base,), {"name": name, "schema": recbole.settings_of(name)} | abilities)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn RecBole's errors into ours: it checks its settings only when it uses them."""
    try:
        yield
    except (ValueError, RuntimeError, AssertionError) as error:
        log.debug("RecBole's traceback:", exc_info=True)
        raise UserError(
            explain(error)
            or f"RecBole stopped with {error!r}. Check that the hyperparameters suit this data."
        ) from None


def _negative_sampler(config: Any, dataset: Any, rows: csr_array) -> Any:
    from recbole.sampler import RepeatableSampler, Sampler

    options = config["train_neg_sample_args"]
    is_needed = options["distribution"] != "none"
    # BERT4Rec draws negatives of its own, and would search for one without end.
    if (is_needed or config["model"] == "BERT4Rec") and lengths(rows).max() == rows.shape[1]:
        raise UserError("a user has every item, so RecBole can draw no negative. Remove that user.")
    if not is_needed:
        return None
    kind = RepeatableSampler if config["repeatable"] else Sampler
    return kind("train", dataset, options["distribution"], options["alpha"]).set_phase("train")
