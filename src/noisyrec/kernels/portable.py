"""Every heavy operation in plain torch. A GPU runs this, and it defines what the CPU must give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy.sparse import csr_array

from noisyrec.lazy import torch
from noisyrec.parallel import spans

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


BETA1, BETA2, ADAM_EPSILON = 0.9, 0.999, 1e-8
BPR_GAMMA = 1e-10
ENTRIES_AT_ONCE = 1 << 17


class Kernels:
    """The operations that the neural models and their validation spend their time in."""

    # Scores held at once while validating.
    block_cells = 1 << 26

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device)

    def matmul(self, left: Tensor, right: Tensor, out: Tensor, add: bool = False) -> Tensor:
        """Write `left @ right` into `out`, or add it to `out`."""
        return out.addmm_(left, right) if add else torch.mm(left, right, out=out)

    def product(
        self,
        matrix: Rows,
        table: Tensor,
        out: Tensor,
        plus: Tensor | None = None,
        needed: Tensor | None = None,
    ) -> Tensor:
        """Write `matrix @ table + plus` into `out`. Rows outside `needed` may stay unwritten."""
        result = _sparse_product(matrix, table)
        return out.copy_(result) if plus is None else torch.add(result, plus, out=out)

    def add_transposed_product(self, matrix: Rows, table: Tensor, out: Tensor) -> None:
        """Add `matrix.T @ table` to `out`."""
        owners = matrix.owners()
        for entries in spans(len(owners), ENTRIES_AT_ONCE):
            weighted = table[owners[entries]].mul_(matrix.weights[entries, None])
            _add_rows(out, matrix.columns[entries], weighted)

    def round_trip(self, matrix: Rows, transposed: Rows, table: Tensor) -> Tensor:
        """Return `matrix.T @ matrix @ table`."""
        return _sparse_product(transposed, _sparse_product(matrix, table))

    def positives_loss(
        self,
        positives: Rows,
        batch: Tensor,
        users: Tensor,
        items: Tensor,
        curvature: float,
        item_gradient: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Sum `curvature s^2 - 2 s` over the batch's positives, with `s = users[b] . items[i]`.

        Returns the sum and its gradient by `users`, and adds its gradient by `items`.
        """
        rows = positives.take(batch)
        owners = rows.owners()
        scores = torch.empty_like(rows.weights)
        for entries in spans(len(owners), ENTRIES_AT_ONCE):
            scores[entries] = (users[owners[entries]] * items[rows.columns[entries]]).sum(1)
        slopes = Rows(rows.starts, rows.columns, 2 * curvature * scores - 2)
        self.add_transposed_product(slopes, users, item_gradient)
        return (scores * (curvature * scores - 2)).sum(), _sparse_product(slopes, items)

    def bpr_loss(self, vectors: Tensor, triples: Tensor, scale: float, gradient: Tensor) -> Tensor:
        """Return the mean of `-ln(gamma + sigmoid(scale u . (p - n)))`, and add its gradient.

        `triples` holds three rows of indices into `vectors`: users, positives and negatives.
        """
        user, positive, negative = vectors[triples]
        difference = positive - negative
        chance = torch.sigmoid(scale * (user * difference).sum(1, keepdim=True))
        slope = chance * (chance - 1) / (BPR_GAMMA + chance) * (scale / len(user))
        pull = slope * user
        _add_rows(gradient, triples.flatten(), torch.cat([slope * difference, pull, -pull]))
        return -torch.log(BPR_GAMMA + chance).mean()

    def norm_loss(self, vectors: Tensor, groups: Tensor, weight: float, gradient: Tensor) -> Tensor:
        """Return `weight` x the sum of each `vectors[group]`'s norm, and add its gradient."""
        chosen = vectors[groups]
        norms = torch.linalg.vector_norm(chosen, dim=(1, 2), keepdim=True)
        _add_rows(gradient, groups.flatten(), (chosen * (weight / norms)).flatten(0, 1))
        return weight * norms.sum()

    def clear_rows(self, table: Tensor, rows: Tensor) -> None:
        table.index_fill_(0, rows, 0)

    def adam(self, state: Tensor, gradient: Tensor, rate: float, step: int) -> None:
        """Take one step of Adam on `state`, whose rows are the values and their two moments."""
        values, mean, square = state
        mean.lerp_(gradient, 1 - BETA1)
        square.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        spread = square.div(1 - BETA2**step).sqrt_().add_(ADAM_EPSILON)
        values.addcdiv_(mean, spread, value=-rate / (1 - BETA1**step))

    def top_items(self, scores: Tensor, masked: Rows, users: slice, top: Tensor) -> None:
        """Put the best unmasked items of a block of users into `top[users]`, padded with -1.

        Ties go to the lower index. `scores` is overwritten. `top` comes in holding the last
        answer, or -1, which an implementation may use as a hint.
        """
        rows = masked.span(users)
        scores[rows.owners(), rows.columns] = -torch.inf
        scores.nan_to_num_(nan=-torch.inf, neginf=-torch.inf)
        # torch.topk breaks ties at will; max returns the first of equal values.
        for rank in range(top.shape[1]):
            best, items = scores.max(dim=1)
            top[users, rank] = torch.where(best > -torch.inf, items, -1)
            scores.scatter_(1, items[:, None], -torch.inf)

    def hits(self, top: Tensor, relevant: Rows) -> Tensor:
        """Count how many of each user's `relevant` items are in `top`."""
        owners = relevant.owners()
        found = (top[owners] == relevant.columns[:, None]).any(1)
        return _add_rows(torch.zeros_like(relevant.starts[1:]), owners, found.int())


def _add_rows(table: Tensor, rows: Tensor, added: Tensor) -> Tensor:
    """Add rows to a table in a fixed order, which `index_add_` does not keep on a GPU."""
    return table.index_put_((rows.long(),), added, accumulate=True)


def _sparse_product(matrix: Rows, table: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(
        matrix.columns,
        table,
        matrix.starts,
        mode="sum",
        per_sample_weights=matrix.weights,
        include_last_offset=True,
    )
