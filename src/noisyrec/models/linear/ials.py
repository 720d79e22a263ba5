"""iALS (Hu et al. 2008), with the loss and the start of the `implicit` library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.models.contract import Model
from noisyrec.models.scores import Scorer
from noisyrec.values import Passes, Rate, Real, Width

Confidence = Annotated[Real, Field(ge=1, le=1e6)]
# Of conjugate gradients, for each vector in each sweep.
STEPS = 2


class LeastSquares:
    """Solves one side's vectors u from the other's v. For each row of a 0/1 matrix, it minimises

    `sum over its columns of confidence (1 - u.v)^2 + sum over the others of (u.v)^2 + ridge |u|^2`.

    It works in the basis where `V'V + ridge I` is the identity. There conjugate gradients need
    fewer steps, and a step needs no product with that matrix.
    """

    def __init__(self, vectors: np.ndarray, confidence: float, ridge: float) -> None:
        from noisyrec.kernels.simd import aligned_empty  # Planning needs no numba.

        values, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        scales = np.sqrt(np.maximum(values, 1e-6 * values[-1]) + ridge)
        self._into, self._back = (axes * scales).astype("f4"), (axes / scales).T.astype("f4")
        self._fixed = aligned_empty(vectors.shape)
        np.matmul(vectors.astype(np.float32, copy=False), self._back.T, out=self._fixed)
        self._confidence = float(confidence)

    def solve(self, rows: csr_array) -> np.ndarray:
        """Return each row's best vector."""
        width = len(self._back)
        return self._descend(rows, np.zeros((rows.shape[0], width), np.float32), 2 * width)

    def improve(self, rows: csr_array, vectors: np.ndarray) -> np.ndarray:
        """Move each row's vector a few steps toward its best."""
        return self._descend(rows, vectors @ self._into, STEPS)

    def _descend(self, rows: csr_array, start: np.ndarray, steps: int) -> np.ndarray:
        from noisyrec.kernels.least_squares import conjugate_gradients

        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
        conjugate_gradients(starts, columns, self._fixed, self._confidence, steps, start)
        return start @ self._back


@dataclass(frozen=True)
class _FoldedIn:
    """Scores any profiles, by solving their vectors from the trained items'."""

    solver: LeastSquares
    items: np.ndarray
    profiles: csr_array

    thread_safe = True

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.solver.solve(self.profiles[users]) @ self.items.T


class IALS(Model):
    """Fits vectors by alternating least squares, where a filled cell counts `confidence` times."""

    private = "noisyrec.models.linear.private_als:PrivateALS"
    scores_new_users = True
    thread_safe = True

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        embedding_size: Width = 64,
        confidence: Confidence = 10.0,
        reg_weight: Rate = 60.0,
        sweeps: Passes = 15,
    ) -> None:
        self.confidence, self.ridge = confidence, reg_weight
        self.users, self.items = (
            random.random((count, embedding_size), np.float32) / 100 for count in rows.shape
        )
        columns = rows.T.tocsr()
        for _ in range(sweeps):
            self.sweep(rows, columns)

    def sweep(self, rows: csr_array, columns: csr_array) -> None:
        self.users = LeastSquares(self.items, self.confidence, self.ridge).improve(rows, self.users)
        solver = LeastSquares(self.users, self.confidence, self.ridge)
        self.items = solver.improve(columns, self.items)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T

    def for_profiles(self, profiles: csr_array) -> Scorer:
        solver = LeastSquares(self.items, self.confidence, self.ridge)
        return _FoldedIn(solver, self.items, profiles)

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        width, nodes = settings.get("embedding_size", 64), size.users + size.items
        sweep = 100 * size.rows * width + 8 * nodes * width**2 + 30 * width**3
        return Cost(
            (16 * nodes * width + 48 * width**2 + 24 * size.rows) / 1e6,
            settings.get("sweeps", 15) * sweep / FLOPS,
            f"iALS holds vectors of {width:,} numbers for {nodes:,} users and items",
            "Lower `embedding_size`",
        )
