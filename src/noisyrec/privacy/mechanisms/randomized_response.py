"""Randomized response (Warner 1965) on every cell: epsilon-DP for each interaction."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import with_values
from noisyrec.privacy.mechanisms.mechanism import Traits

DRAWS_AT_ONCE, DRAWS_IN_CACHE = 1 << 22, 1 << 15
# At the peak of the hungriest step that handles them.
BYTES_PER_ROW = 100


def flip_chance(epsilon: float) -> float:
    """Return the chance that a cell is flipped, which is `1 / (e^eps + 1)`."""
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
    sizes, items = np.zeros(n_users + 1, np.int64), [np.empty(0, np.int32)]
    for cells in _flipped_cells(n_users * n_items, flip_chance(epsilon), random):
        first, last = cells[[0, -1]] // n_items
        starts = np.arange(first, last + 2) * n_items
        own = np.diff(np.searchsorted(cells, starts))
        sizes[first + 1 : last + 2] += own
        items.append((cells - np.repeat(starts[:-1], own)).astype(np.int32))
    starts = sizes.cumsum(dtype=np.int32 if sizes.sum() < 2**31 else np.int64)
    flips = csr_array((np.ones(starts[-1], bool), np.concatenate(items), starts), shape=rows.shape)
    flips.has_canonical_format = True
    output = flips != rows.astype(bool)
    return with_values(output, np.ones(output.nnz, np.float32))


def _flipped_cells(count: int, chance: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the cells to flip. Drawing the gaps between them makes the work follow the flips."""
    last = -1
    while chance and last < count:
        size = min(DRAWS_AT_ONCE, 16 + int(1.01 * chance * (count - last)))
        for start in range(0, size, DRAWS_IN_CACHE):
            gaps = random.standard_exponential(min(DRAWS_IN_CACHE, size - start))
            gaps /= -math.log1p(-chance)
            cells = np.minimum(gaps, count, out=gaps).astype(np.int64)
            cells += 1
            cells[0] += last
            np.cumsum(cells, out=cells)
            if cells[0] < count:
                yield cells[: np.searchsorted(cells, count)]
            last = min(int(cells[-1]), count)
