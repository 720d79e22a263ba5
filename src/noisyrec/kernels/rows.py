"""A sparse matrix on a torch device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy.sparse import csr_array

from noisyrec.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """Holds a CSR matrix: row r has the ascending `columns[starts[r]:starts[r + 1]]`."""

    starts: Tensor
    columns: Tensor
    weights: Tensor

    @classmethod
    def of(cls, matrix: csr_array, device: torch.device) -> Rows:
        matrix = matrix.sorted_indices()
        return cls(
            torch.tensor(matrix.indptr, dtype=torch.int32, device=device),
            torch.tensor(matrix.indices, dtype=torch.int32, device=device),
            torch.tensor(matrix.data, dtype=torch.float32, device=device),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def lengths(self) -> Tensor:
        return self.starts.diff()

    def owners(self) -> Tensor:
        """Return the row of each entry."""
        return torch.repeat_interleave(self.lengths(), output_size=len(self.columns))

    def take(self, rows: Tensor) -> Rows:
        lengths = self.lengths()[rows]
        starts = torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
        entries = torch.repeat_interleave(self.starts[rows] - starts[:-1], lengths)
        entries += torch.arange(len(entries), dtype=torch.int32, device=entries.device)
        return Rows(starts, self.columns[entries], self.weights[entries])

    def span(self, rows: slice) -> Rows:
        starts = self.starts[rows.start : rows.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        return Rows(starts - starts[0], self.columns[entries], self.weights[entries])
