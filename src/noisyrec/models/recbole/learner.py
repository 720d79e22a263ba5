"""RecBole's model, sampler, batches and optimiser step, under our validation and stopping."""

import io
import logging
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import torch
from recbole.data.utils import get_dataloader
from recbole.sampler import Sampler
from recbole.utils import ModelType, get_model, get_trainer, init_seed
from scipy.sparse import csr_array
from torch import Tensor

from noisyrec.errors import UserError
from noisyrec.kernels.portable import Kernels
from noisyrec.models.recbole.scorer import CELLS_AT_ONCE, score_users
from noisyrec.models.recbole.setup import WITHOUT_NEGATIVES, configure, datasets, scratch_folder
from noisyrec.parallel import spans

log = logging.getLogger(__name__)

# Solved outright, though RecBole does not mark it as a traditional model.
_CLOSED_FORM = {"NCEPLRec"}


class RecBoleLearner:
    """RecBole is given the training rows only.

    Models are stored as whole objects: many keep state outside their `state_dict`.
    """

    def __init__(
        self, rows: csr_array, kernels: Kernels, seed: int, *, name: str, **settings: Any
    ) -> None:
        if rows.nnz == 0:
            raise UserError("the mechanism left no training rows, and RecBole needs some.")
        self.seed = seed
        self.config = config = configure(name, settings, kernels.device, seed)
        init_seed(seed, reproducibility=True)
        [dataset] = datasets(config, rows)
        sampler = None if name in WITHOUT_NEGATIVES else _negative_sampler(config, dataset, rows)
        self.batches = get_dataloader(config, "train")(config, dataset, sampler, shuffle=True)
        with scratch_folder(), _explained():
            model = get_model(name)(config, dataset).to(kernels.device)
            self.trainer = get_trainer(config["MODEL_TYPE"], name)(config, model)
            self.trainer.tensorboard.close()
        self.trainer._check_nan = lambda loss: None  # Our loop reports it, with the job's name.
        self.closed_form = config["MODEL_TYPE"] == ModelType.TRADITIONAL or name in _CLOSED_FORM
        self._epochs = 0
        self._kept = torch.empty(0, dtype=torch.uint8)

    def train_epoch(self) -> float:
        with _explained():
            losses = self.trainer._train_epoch(self.batches, self._epochs)
        self._epochs += 1
        return math.fsum(losses) if isinstance(losses, tuple) else losses

    def score_blocks(self) -> Iterator[tuple[slice, Tensor]]:
        model = self.trainer.model.eval()
        for users in spans(model.n_users - 1, max(1, CELLS_AT_ONCE // model.n_items)):
            yield users, score_users(model, users)

    def keep(self) -> None:
        self._kept = _freeze({"model": self.trainer.model, "seed": self.seed})

    def save_kept(self, path: Path) -> None:
        path.write_bytes(self._kept.cpu().numpy().data)

    def state(self) -> dict[str, Any]:
        trained = (torch.nn.Module, torch.optim.Optimizer)
        on_gpu = self.config["use_gpu"]
        live = {
            # Together, so that the optimisers still point at the model's weights.
            "trainer": {k: v for k, v in vars(self.trainer).items() if isinstance(v, trained)},
            "python": random.getstate(),
            "numpy": np.random.get_state(),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state_all() if on_gpu else [],
            "batches": self.batches.generator.get_state(),
        }
        return {"live": _freeze(live), "kept": self._kept, "epochs": self._epochs}

    def restore(self, state: dict[str, Any]) -> None:
        live = torch.load(io.BytesIO(state["live"].numpy().data), weights_only=False)
        vars(self.trainer).update(live["trainer"])
        random.setstate(live["python"])
        np.random.set_state(live["numpy"])
        torch.set_rng_state(live["torch"])
        torch.cuda.set_rng_state_all(live["cuda"])
        self.batches.generator.set_state(live["batches"])
        self._kept, self._epochs = state["kept"].clone(), state["epochs"]


@contextmanager
def _explained() -> Iterator[None]:
    """RecBole checks its settings only when it uses them."""
    try:
        yield
    except (ValueError, NotImplementedError, AssertionError) as error:
        log.debug("RecBole's traceback:", exc_info=True)
        raise UserError(
            f"RecBole stopped with {error!r}. Check that the hyperparameters suit this data."
        ) from None


def _negative_sampler(config: Any, dataset: Any, rows: csr_array) -> Any:
    if np.diff(rows.indptr).max() == rows.shape[1]:
        raise UserError("a user has every item, so RecBole can draw no negative. Remove that user.")
    options = config["train_neg_sample_args"]
    return Sampler("train", dataset, options["distribution"], options["alpha"]).set_phase("train")


def _freeze(objects: dict[str, Any]) -> Tensor:
    buffer = io.BytesIO()
    torch.save(objects, buffer, cloudpickle, pickle_protocol=4)  # GCMC holds a lambda.
    return torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)
