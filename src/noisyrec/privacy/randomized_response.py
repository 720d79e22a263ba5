"""Randomized response (Warner 1965) on every cell: epsilon-DP for each interaction."""

import math

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import with_values
from noisyrec.privacy.mechanism import Traits

DRAWS_AT_ONCE = 1 << 22
# At the peak of the hungriest step that handles them.
BYTES_PER_ROW = 100


def flip_chance(epsilon: float) -> float:
    """`1 / (e^eps + 1)`."""
    odds = math.exp(-epsilon)
    return odds / (1 + odds)


def _cost(size: DataSize, epsilon: float) -> Cost:
    rows = flip_chance(epsilon) * size.users * size.items + size.rows
    return Cost(
        rows * BYTES_PER_ROW / 1e6,
        rows * 3e-6,
        f"flipping {size.users:,} x {size.items:,} cells gives about {rows:,.0f} rows",
        "Raise epsilon, prune items with `min_item_interactions`",
    )


@Traits(proven=True, analytic=lambda epsilon, *sizes: epsilon, fake_share=flip_chance, cost=_cost)
def randomized_response(rows: csr_array, epsilon: float, random: np.random.Generator) -> csr_array:
    """Flip each (user, item) cell of the whole catalogue with probability `flip_chance`."""
    n_users, n_items = rows.shape
    cells = _flipped_cells(n_users * n_items, flip_chance(epsilon), random)
    starts = np.searchsorted(cells, np.arange(n_users + 1) * n_items)
    cells %= n_items
    flips = csr_array((np.ones(len(cells), bool), cells, starts), shape=rows.shape)
    output = flips != rows.astype(bool)
    return with_values(output, np.ones(output.nnz, np.float32))


def _flipped_cells(count: int, chance: float, random: np.random.Generator) -> np.ndarray:
    """The gaps between flips are geometric, so the work follows the flips and not the cells."""
    found, last = [np.empty(0, np.int64)], -1
    while chance and last < count:
        size = min(DRAWS_AT_ONCE, 16 + int(1.01 * chance * (count - last)))
        gaps = random.standard_exponential(size)
        gaps /= -math.log1p(-chance)
        cells = np.minimum(gaps, count, out=gaps).astype(np.int64)
        cells += 1
        cells[0] += last
        np.cumsum(cells, out=cells)
        found.append(cells[: np.searchsorted(cells, count)])
        last = int(cells[-1])
    return np.concatenate(found)
