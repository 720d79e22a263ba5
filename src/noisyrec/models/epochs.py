"""The contract of a torch model that trains by epochs."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.lazy import torch
from noisyrec.models.contract import Model
from noisyrec.models.scores import Scorer, checked_scores
from noisyrec.parallel import spans
from noisyrec.serving.ranker import BLOCK_CELLS


class EpochModel(Model):
    """The base of a torch model that gets validation, early stopping, checkpoints and the GPU.

    Its constructor only sets it up, and two methods are enough: `train_epoch` and `scores`. The
    others work on the whole object, and are there to be replaced by something quicker.

    Args:
        rows: The users x items training rows, as for any `Model`.
        random: A NumPy generator, from which all the model's own draws should come.
        device: The `torch.device` to train on, if the constructor asks for it.

    Example:
        >>> import numpy as np, scipy.sparse, torch
        >>> class Biases(noisyrec.EpochModel):
        ...     def __init__(self, rows, random, *, device):
        ...         self.counts = torch.tensor(rows.sum(axis=0), device=device)
        ...         self.biases = torch.zeros(rows.shape[1], device=device, requires_grad=True)
        ...         self.optimiser = torch.optim.SGD([self.biases], lr=0.1)
        ...
        ...     def train_epoch(self):
        ...         self.optimiser.zero_grad()
        ...         loss = -(self.counts * self.biases.log_softmax(0)).sum()
        ...         loss.backward()
        ...         self.optimiser.step()
        ...         return loss.item()
        ...
        ...     def scores(self, users):
        ...         return self.biases.expand(len(users), -1)
        >>> model = Biases(scipy.sparse.csr_array([[1.0, 0.0]]), None, device="cpu")
        >>> model.train_epoch() > model.train_epoch()
        True
    """

    validates = True
    # True for a model that a second epoch cannot improve.
    closed_form = False

    def train_epoch(self) -> float:
        """Train on every row once.

        Returns:
            The epoch's loss.
        """
        raise NotImplementedError

    def score_blocks(self, shape: tuple[int, int]) -> Iterator[tuple[slice, torch.Tensor]]:
        """Yield every user's scores, a block at a time. The caller may overwrite a block."""
        return blocks_of(_Detached(self), shape)

    def snapshot(self) -> Scorer:
        """Return a copy of the model that further training leaves alone. It scores on the CPU."""
        return Frozen(self)

    def state(self) -> Any:
        """Return all that a checkpoint needs to go on from, except torch's own random streams."""
        return vars(self)

    def restore(self, state: Any) -> None:
        vars(self).update(state)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        return factor_cost(size, 512)


def factor_cost(size: DataSize, width: int) -> Cost:
    """Estimate the cost of a vector for each user and item, with Adam's state and validation."""
    return Cost(
        (size.users + size.items) * width * 4e-5, 2 * size.users * size.items * width / FLOPS
    )


def blocks_of(scorer: Scorer, shape: tuple[int, int]) -> Iterator[tuple[slice, torch.Tensor]]:
    for users in spans(shape[0], max(1, BLOCK_CELLS // shape[1])):
        scores = checked_scores(scorer, np.arange(users.start, users.stop), shape[1])
        yield users, torch.from_numpy(scores).float()


class _Detached:
    """A scorer for a model whose scores are tensors on any device, with autograd turned off."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def scores(self, users: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            given = self.model.scores(users)
        return given.detach().cpu().numpy() if isinstance(given, torch.Tensor) else given

    def for_profiles(self, *profiles: Any) -> Scorer:
        with torch.no_grad():
            return _Detached(self.model.for_profiles(*profiles))


class _CpuUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch", "device"):
            return lambda *_: torch.device("cpu")
        found = super().find_class(module, name)
        return _cpu_generator_class() if found is torch.Generator else found


def _cpu_generator_class() -> type:
    class CpuGenerator(torch.Generator):
        def __setstate__(self, state: Any) -> None:
            seed, offset, _ = state
            if offset is None:
                super().__setstate__(state)
            else:  # A card's state means nothing to the CPU, so it only seeds it.
                self.manual_seed((seed + offset) % 2**64)

    return CpuGenerator


class Frozen(_Detached):
    """A copy of a torch object, which comes back with its tensors and generators on the CPU."""

    def __init__(self, model: Any) -> None:
        buffer = io.BytesIO()
        torch.save(model, buffer, cloudpickle, pickle_protocol=4)  # Models hold lambdas.
        self._stored = buffer.getvalue()

    def __getstate__(self) -> dict[str, bytes]:
        return {"_stored": self._stored}

    @cached_property
    def model(self) -> Any:
        torch.set_num_threads(1)  # The number of threads would change how sums round.
        module = SimpleNamespace(__name__="pickle", Unpickler=_CpuUnpickler)
        return torch.load(io.BytesIO(self._stored), "cpu", module, weights_only=False)
