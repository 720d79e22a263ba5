"""The files in which a run's lists and ranks are stored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.index import Index
from noisyrec.data.matrix import from_pairs, pairs
from noisyrec.models.ranking import Ranking

# For each held-out part: the file of the lists, and that of its items' ranks.
FILES = {
    "test": ("recommendations.parquet", "test_ranks.parquet"),
    "valid": ("valid_lists.parquet", "valid_ranks.parquet"),
}


def write_ranking(
    folder: Path, part: str, index: Index, ranking: Ranking, users: np.ndarray, held_out: csr_array
) -> None:
    """Store the lists of `users`, and the ranks of their `held_out` items."""
    lists, ranks = (folder / name for name in FILES[part])
    index.write(lists, ranking.users, ranking.items, rank=ranking.ranks, score=ranking.scores)
    rows, items = pairs(held_out[users])
    index.write(ranks, users[rows], items, rank=ranking.held_out_ranks, rank_1r=ranking.ranks_1r)


def read_lists(folder: Path, part: str, index: Index) -> list[np.ndarray]:
    """Return the users, items, ranks and scores of a run's lists."""
    return index.read(folder / FILES[part][0], "rank", "score")


def read_top(folder: Path, part: str, index: Index, lengths: Sequence[int]) -> list[csr_array]:
    """Return the users' top items at each length, as matrices of 0 and 1."""
    users, items, ranks = index.read(folder / FILES[part][0], "rank")
    return [from_pairs(users[ranks <= k], items[ranks <= k], index.shape) for k in lengths]


def read_ranks(folder: Path, part: str, index: Index) -> list[np.ndarray]:
    """Return the held-out rows' users and items, and their ranks among all items and for 1R."""
    return index.read(folder / FILES[part][1], "rank", "rank_1r")
