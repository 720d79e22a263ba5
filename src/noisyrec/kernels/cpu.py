"""The heavy operations on a CPU, where the profile showed torch far from the machine's limit."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyrec.kernels import loops
from noisyrec.kernels.portable import Kernels, Rows
from noisyrec.kernels.simd import LANES, aligned_empty
from noisyrec.parallel import Workers, spans

# A dense product is cut into panels this long, which threads share.
PANEL = 4096
# A table of up to this many rows, LANES wide, stays close to the L2 cache.
CACHED_ROWS = 1 << 14
HUGE_PAGE = 1 << 19  # in floats
_NOTHING = np.empty((0, 0), np.float32)


class CpuKernels(Kernels):
    """Computes what `Kernels` does, with compiled loops and on several threads."""

    block_cells = 1 << 19

    def __init__(self, threads: int = 1) -> None:
        super().__init__(torch.device("cpu"))
        torch.set_num_threads(1)
        # Adam's moments of rare items decay into denormals, which are many times slower.
        torch.set_flush_denormal(True)
        self.workers = Workers(threads)
        self._local = threading.local()

    def empty(self, *shape: int) -> Tensor:
        size = math.prod(shape)
        return super().empty(*shape) if size < HUGE_PAGE else _on_huge_pages(size).view(shape)

    def matmul(self, left: Tensor, right: Tensor, out: Tensor, add: bool = False) -> Tensor:
        # NumPy's OpenBLAS is up to twice as fast as torch's MKL on AMD processors.
        a, b, c = left.numpy(), right.numpy(), out.numpy()

        def multiply(rows: slice, columns: slice) -> None:
            with np.errstate(all="ignore"):  # The training loop reports a loss that is not finite.
                if add:
                    c[rows, columns] += a[rows] @ b[:, columns]
                else:
                    np.matmul(a[rows], b[:, columns], out=c[rows, columns])

        if c.shape[0] > c.shape[1]:
            self.workers.map(lambda rows: multiply(rows, slice(None)), spans(c.shape[0], PANEL))
        else:
            self.workers.map(lambda part: multiply(slice(None), part), spans(c.shape[1], PANEL))
        return out

    def product(
        self,
        matrix: Rows,
        table: Tensor,
        out: Tensor,
        plus: Tensor | None = None,
        needed: Tensor | None = None,
    ) -> Tensor:
        wanted = np.full(len(out), needed is None)
        if needed is not None:
            wanted[needed.numpy()] = True
        added = _NOTHING if plus is None else plus

        def multiply(panel: Tensor, offset: int) -> None:
            _run(loops.product, matrix, panel, out, offset, added, wanted)

        if len(table) <= CACHED_ROWS and len(matrix.columns) >= 16 * max(len(table), len(out)):
            self._by_panel(table, lambda lanes, panel: multiply(panel, lanes.start))
        else:
            multiply(table, 0)
        return out

    def add_transposed_product(self, matrix: Rows, table: Tensor, out: Tensor) -> None:
        _run(loops.add_transposed_product, matrix, table, out)

    def round_trip(self, matrix: Rows, transposed: Rows, table: Tensor) -> Tensor:
        out = torch.empty_like(table)

        def multiply(lanes: slice, panel: Tensor) -> None:
            result = torch.zeros_like(panel)
            _run(loops.round_trip, matrix, panel, result)
            out[:, lanes] = result

        self._by_panel(table, multiply)
        return out

    def _by_panel(self, table: Tensor, work: Callable[[slice, Tensor], None]) -> None:
        """Pack a few columns at a time, so that the rows read at random stay in the cache."""

        def packed(lanes: slice) -> None:
            shape = len(table), lanes.stop - lanes.start
            if len(getattr(self._local, "panel", ())) < math.prod(shape):
                self._local.panel = _on_huge_pages(len(table) * LANES)
            panel = self._local.panel[: math.prod(shape)].view(shape)
            _run(loops.pack, table, lanes.start, panel)
            work(lanes, panel)

        self.workers.map(packed, spans(table.shape[1], LANES))

    def positives_loss(
        self,
        positives: Rows,
        batch: Tensor,
        users: Tensor,
        items: Tensor,
        curvature: float,
        item_gradient: Tensor,
    ) -> tuple[Tensor, Tensor]:
        user_gradient = torch.empty_like(users)
        given = positives, batch, users, items, curvature, user_gradient, item_gradient
        return torch.tensor(_run(loops.positives_loss, *given)), user_gradient

    def bpr_loss(self, vectors: Tensor, triples: Tensor, scale: float, gradient: Tensor) -> Tensor:
        return torch.tensor(_run(loops.bpr_loss, vectors, triples, scale, gradient))

    def norm_loss(self, vectors: Tensor, groups: Tensor, weight: float, gradient: Tensor) -> Tensor:
        return torch.tensor(_run(loops.norm_loss, vectors, groups, weight, gradient))

    def clear_rows(self, table: Tensor, rows: Tensor) -> None:
        _run(loops.clear_rows, table, rows)

    def adam(self, state: Tensor, gradient: Tensor, rate: float, step: int) -> None:
        arrays = [*state.numpy(), gradient.numpy()]
        self.workers.map(
            lambda part: loops.adam(*(array[part] for array in arrays), rate, step),
            spans(len(gradient), 1 << 20),
        )

    def top_items(self, scores: Tensor, masked: Rows, users: slice, top: Tensor) -> None:
        _run(loops.top_items, scores, masked, users.start, top)

    def hits(self, top: Tensor, relevant: Rows) -> Tensor:
        return torch.from_numpy(_run(loops.hits, top, relevant))


def _on_huge_pages(size: int) -> Tensor:
    """Allocate through NumPy, which asks Linux for huge pages and so has fewer page faults."""
    return torch.from_numpy(aligned_empty((size,), HUGE_PAGE))


def _run(loop: Callable[..., Any], *arguments: Any) -> Any:
    """Call a compiled loop, with NumPy's views of the tensors and sparse matrices."""
    return loop(*map(_viewed, arguments))


def _viewed(value: Any) -> Any:
    if isinstance(value, Rows):
        return value.starts.numpy(), value.columns.numpy(), value.weights.numpy()
    return value.numpy() if isinstance(value, Tensor) else value
