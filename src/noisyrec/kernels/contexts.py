"""Summing, for each item, where its users' other items lie. It needs no torch."""

import numpy as np

from noisyrec.kernels.jit import kernel

Array = np.ndarray


@kernel
def add_contexts(
    starts: Array,
    items: Array,
    weights: Array,
    links: Array,
    nearness: Array,
    least_norms: Array,
    places: Array,
    scale: float,
    out: Array,
) -> None:
    """Add to `out[item]`, for each row, its weight times its context at a norm of at most 1.

    A row's context is the sum of the `places` of its user's other rows, divided by its norm or by
    the user's least norm, whichever is more. A near row counts `1 + nearness x closeness` times,
    where closeness is the product of the `links` between the two; a row's link is to the row
    before. With a `scale`, each part is rounded toward zero to a multiple of `1 / scale`.
    """
    rank = places.shape[1]
    total, later = np.zeros(rank, np.float32), np.zeros(rank, np.float32)
    context = np.zeros(rank, np.float32)
    longest = np.max(starts[1:] - starts[:-1]) if nearness.any() else 0
    earlier = np.zeros((longest + 1, rank), np.float32)
    for user in range(len(starts) - 1):
        first, stop, near = starts[user], starts[user + 1], nearness[user]
        if not weights[first:stop].any():
            continue
        total[:], later[:] = 0, 0
        for at in range(first, stop):
            item, step = items[at], np.uint64(at - first)
            for k in range(rank):
                total[k] += places[item, k]
            if near and at + 1 < stop:
                link, following = links[at + 1], step + np.uint64(1)
                for k in range(rank):
                    context[k] = link * (earlier[step, k] + places[item, k])
                for k in range(rank):
                    earlier[following, k] = context[k]
        for at in range(stop - 1, first - 1, -1):
            item, link = items[at], links[at]
            if weights[at]:
                step, squares = np.uint64(at - first if near else 0), np.float32(0)
                for k in range(rank):
                    context[k] = total[k] - places[item, k] + near * (earlier[step, k] + later[k])
                # In one loop with the store, the sum's order would depend on where the arrays lie.
                for k in range(rank):
                    squares += context[k] * context[k]
                size = weights[at] / max(np.sqrt(squares), least_norms[user])
                if scale:
                    for k in range(rank):
                        out[item, k] += np.trunc(size * scale * context[k]) / scale
                else:
                    for k in range(rank):
                        out[item, k] += size * context[k]
            if near:
                for k in range(rank):
                    later[k] = link * (later[k] + places[item, k])
