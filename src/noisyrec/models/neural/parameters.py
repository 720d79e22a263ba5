"""A model's weights, their gradients and Adam's state, in flat buffers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from noisyrec.kernels.portable import Kernels

if TYPE_CHECKING:
    from torch import Tensor

# Each weight starts on a cache line.
ALIGNMENT = 16


class Parameters:
    """Named views, all zero at first. One fused pass updates them all."""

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
