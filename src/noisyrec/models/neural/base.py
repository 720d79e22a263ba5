"""What ENMF, LightGCN and MultVAE share: Adam, a random stream, and scores from two factors."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.kernels.portable import Kernels, Rows
from noisyrec.lazy import torch
from noisyrec.models.epochs import EpochModel
from noisyrec.parallel import spans
from noisyrec.values import Rate, Size

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Factors:
    """A trained model that scores as user vectors x item vectors. Using it needs no torch."""

    users: np.ndarray
    items: np.ndarray

    thread_safe = True

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T


# Each weight starts on a cache line.
ALIGNMENT = 16


class Parameters:
    """Keeps a model's weights, their gradients and Adam's state in flat buffers.

    Each weight is a named view, and starts at zero. One fused pass updates them all.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], kernels: Kernels) -> None:
        sizes = [math.ceil(math.prod(shape) / ALIGNMENT) * ALIGNMENT for shape in shapes.values()]
        self._kernels = kernels
        self.state = kernels.empty(3, sum(sizes)).zero_()
        self._gradient = kernels.empty(sum(sizes)).zero_()
        self.steps = 0

        def views(flat: Tensor) -> dict[str, Tensor]:
            parts = zip(shapes.items(), flat.split(sizes), strict=True)
            return {name: part[: math.prod(shape)].view(shape) for (name, shape), part in parts}

        self.values = views(self.state[0])
        self.gradients = views(self._gradient)

    def step(self, learning_rate: float) -> None:
        self.steps += 1
        self._kernels.adam(self.state, self._gradient, learning_rate, self.steps)


# With fewer users in a block, the product spends its time reading the item vectors.
MIN_BLOCK_USERS = 256
MAX_BLOCK_CELLS = 1 << 26


class FactorLearner(EpochModel, ABC):
    """Trains a model whose scores are user vectors times item vectors.

    Its gradients are written by hand into reused buffers, and tested against RecBole's autograd.
    """

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        random: np.random.Generator,
        *,
        kernels: Kernels,
        learning_rate: Rate = 0.001,
        train_batch_size: Size = 4096,
    ) -> None:
        self.kernels = kernels
        self.device = kernels.device
        self.empty = kernels.empty
        self.random = torch.Generator(self.device).manual_seed(int(random.integers(2**32)))
        self.parameters = Parameters(shapes, kernels)
        self.learning_rate = learning_rate
        self.batch_size = train_batch_size
        self._scored: tuple[Tensor, ...] = ()

    @abstractmethod
    def batches(self) -> Iterable[tuple[Any, ...]]:
        """Yield the arguments of `backpropagate` for one epoch, with all of their random draws."""

    @abstractmethod
    def backpropagate(self, *batch: Any) -> Tensor:
        """Overwrite the gradients with those of this batch, and return its loss."""

    @abstractmethod
    def factors(self) -> tuple[Tensor, Tensor]:
        """Return the user vectors and the item vectors, without padding."""

    def train_epoch(self) -> float:
        self._scored = ()
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        for batch in self.batches():
            total += self.backpropagate(*batch)
            self.parameters.step(self.learning_rate)
        return total.item()

    def score_blocks(self, shape: tuple[int, int]) -> Iterator[tuple[slice, Tensor]]:
        users, items = self._scored = self.factors()
        size = max(self.kernels.block_cells // len(items), MIN_BLOCK_USERS)
        size = max(1, min(size, MAX_BLOCK_CELLS // len(items), len(users)))
        buffer = self.empty(size, len(items))
        for block in spans(len(users), size):
            out = buffer[: block.stop - block.start]
            yield block, self.kernels.matmul(users[block], items.T, out)

    def snapshot(self) -> Factors:
        return Factors(*map(copy_of, self._scored or self.factors()))

    def state(self) -> dict[str, Any]:
        return {
            "parameters": self.parameters.state,
            "steps": self.parameters.steps,
            "random": self.random.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.parameters.state.copy_(state["parameters"])
        self.parameters.steps = state["steps"]
        self.random.set_state(state["random"].clone())

    def shuffled(self, count: int) -> tuple[Tensor, ...]:
        """Split the numbers below `count` into random batches."""
        order = torch.randperm(count, generator=self.random, device=self.device)
        return order.split(self.batch_size)

    def dropout(self, probability: float, *shape: int) -> Tensor:
        """Draw the factors that dropout applies, each 0 or 1 / (1 - probability)."""
        draws = self.empty(*shape).uniform_(generator=self.random)
        return draws.ge_(probability).div_(1 - probability)

    def padded(self, rows: csr_array) -> Rows:
        """Append RecBole's padding user, who has no rows but takes part in the batches."""
        rows = rows.copy()
        rows.resize(rows.shape[0] + 1, rows.shape[1])
        return Rows.of(rows, self.device)


def copy_of(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy().copy()
