"""A stored split: every preprocessed row, and the part that it belongs to.

The Parquet files spell the ids out. Steps read the same rows as numbers, from `.npz` files beside
them, which is ten times as fast.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, load_npz, save_npz

from noisyrec.data.index import Index, read_table
from noisyrec.data.matrix import lengths, pairs, resized, with_values
from noisyrec.serving.histories import Histories

# A `profile` row is one that a user is scored from, and that no model trains on.
PARTS = ("train", "valid", "test", "unused", "profile")
TRAIN, VALID, TEST, UNUSED, PROFILE = range(len(PARTS))
STAGES = ("valid", "test")


@dataclass(frozen=True)
class Round:
    """Holds the rows of one held-out part, and the histories from which they are predicted."""

    histories: Histories
    # The rating or count of each of `histories.rows`.
    values: np.ndarray
    targets: csr_array


class Split:
    """A split in the cache. Its matrices are over `index`: the users who take part, all items."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        users = read_table(folder / "users.parquet")
        items = read_table(folder / "items.parquet")["item"].combine_chunks()
        self.takes_part = np.asarray(users["takes_part"])
        self.everyone = Index(users["user"].combine_chunks(), items)
        self.index = Index(self.everyone.users.filter(self.takes_part), items)
        # Over `index`: the users who are held out whole.
        self.is_new = np.asarray(users["is_new"])[self.takes_part]
        with np.load(folder / "stages.npz") as stored:
            self.by_time = bool(stored.files)
            # Having an item again counts, and a list may hold the user's own items.
            self.repeats = self.by_time and bool(stored["repeats"])
            # Ages are in days, and a model trains again up to the test rows' start.
            self.has_cuts = self.by_time and bool(stored["in_days"])
        self._stages = {name: Stage(self, name) for name in STAGES}

    def stage(self, name: str) -> "Stage":
        """Return the setting in which the `valid` or the `test` rows are ranked."""
        return self._stages[name]

    @property
    def last_training(self) -> "Stage":
        """The stage on whose rows the model is trained that meets the test rows."""
        return self.stage("test" if self.has_cuts else "valid")

    @cached_property
    def _stored(self) -> csr_array:
        """All pairs, over `everyone`, each with its first part as its value."""
        return load_npz(self.folder / "split.npz")

    def part(self, *names: str, values: np.ndarray | None = None) -> csr_array:
        """Return the pairs that first occur in these parts. `values` are those of all pairs."""
        stored = self._stored
        chosen = np.isin(PARTS, names)[stored.data]
        ends = np.cumulative_sum(chosen, dtype=stored.indptr.dtype, include_initial=True)
        starts = ends[stored.indptr[np.append(True, self.takes_part)]]
        values = np.ones(starts[-1], np.float32) if values is None else values[chosen]
        return csr_array((values, stored.indices[chosen], starts), shape=self.index.shape)

    def known(self) -> csr_array:
        """Return the true training rows of the tested model, and new users' profiles."""
        return self.last_training.known

    def training_rows(self) -> csr_array:
        """Return the true training rows of the tested model, over the items that it knows."""
        return self.last_training.histories.rows if self.by_time else self.part("train")

    def had_before_test(self) -> csr_array:
        return self.part("train", "valid", "profile")

    @cached_property
    def all_rows(self) -> csr_array:
        """Each pair once, over `everyone`."""
        return with_values(self._stored, np.ones(self._stored.nnz, np.float32))


class Stage:
    """One held-out part, with all that a model may know when it meets that part.

    A model sees only `index`, which is the start of the split's: under `temporal`, the users and
    items that had rows before the cut. So later rows cannot change even a matrix's shape.
    """

    def __init__(self, split: Split, name: str) -> None:
        self._split, self.name = split, name

    @cached_property
    def _round(self) -> Round:
        split, name = self._split, self.name
        if not split.by_time:
            return Round(Histories(split.part("train", "profile")), np.empty(0), split.part(name))
        with np.load(split.folder / "stages.npz") as stored:
            rows, targets = (_matrix_in(stored, f"{name}_{key}") for key in ("rows", "targets"))
            ages, starts, values = (stored[f"{name}_{key}"] for key in ("ages", "starts", "values"))
        return Round(Histories(rows, ages, starts, split.has_cuts, split.repeats), values, targets)

    @property
    def histories(self) -> Histories:
        """The true rows that users are scored from, over `index`."""
        return self._round.histories

    @property
    def index(self) -> Index:
        (n_users, n_items), whole = self.histories.shape, self._split.index
        return Index(whole.users[:n_users], whole.items[:n_items])

    def values(self) -> csr_array:
        """Return the rows of `histories` with their ratings or counts."""
        if self._split.by_time:
            return with_values(self.histories.rows, self._round.values)
        values = pq.ParquetFile(self._split.folder / "split.parquet").read(["value"])["value"]
        return self._split.part("train", "profile", values=np.asarray(values))

    def training_data(self, folder: Path) -> csr_array:
        """Return the rows that a perturb step made of those of `histories`."""
        with np.load(folder / "training_data.npz") as stored:
            return _matrix_in(stored, self.name if self._split.by_time else "valid")

    def cropped(self, matrix: csr_array) -> csr_array:
        """Return the part of a matrix over the split's index that lies within this one's."""
        return resized(matrix, self.histories.shape)

    # The rest is over the split's index.

    @property
    def known(self) -> csr_array:
        return resized(self.histories.rows, self._split.index.shape)

    @property
    def targets(self) -> csr_array:
        """The held-out rows, with those of items that no model has seen."""
        return self._round.targets

    @property
    def masked(self) -> csr_array:
        """The true rows that a list leaves out."""
        if self._split.repeats:
            return csr_array(self._split.index.shape, dtype=np.float32)
        return self._split.had_before_test() if self.name == "test" else self.known

    @property
    def users(self) -> np.ndarray:
        """The users who get a list: test users, and those who are held out whole to validate."""
        measured = self._split.is_new | (lengths(self._split.stage("test").targets) > 0)
        return np.flatnonzero(measured & (lengths(self.targets) > 0))


def write_training_data(folder: Path, data: Split, rows: Mapping[str, csr_array]) -> None:
    """Store each stage's rows as numbers, and spell out those that the tested model trains on."""
    data.index.write(folder / "training_data.parquet", *pairs(rows[data.last_training.name]))
    arrays = {key: array for name in rows for key, array in _arrays_of(rows[name], name).items()}
    np.savez(folder / "training_data.npz", **arrays)


def write_split(
    folder: Path,
    index: Index,
    users: np.ndarray,
    items: np.ndarray,
    parts: np.ndarray,
    values: np.ndarray,
    rounds: Mapping[str, Round] | None = None,
) -> None:
    """Store rows that are ordered by user, item and part. A pair comes at most once a part."""
    first = np.append(True, (np.diff(users) != 0) | (np.diff(items) != 0))
    starts = np.searchsorted(users[first], np.arange(index.shape[0] + 1))
    numbers = csr_array(
        (parts[first].astype(np.int8), items[first], starts.astype(items.dtype)), shape=index.shape
    )
    assert (np.diff(users) >= 0).all()
    assert numbers.has_canonical_format
    save_npz(folder / "split.npz", numbers, compressed=False)
    names = pa.array(PARTS).take(parts)
    index.write(folder / "split.parquet", users, items, part=names, value=values)
    takes_part = np.bincount(users, parts != UNUSED) > 0
    is_new = np.bincount(users, parts == PROFILE, len(takes_part)) > 0
    people = pa.table({"user": index.users, "takes_part": takes_part, "is_new": is_new})
    pq.write_table(people, folder / "users.parquet")
    pq.write_table(pa.table({"item": index.items}), folder / "items.parquet")
    arrays: dict[str, Any] = {}
    for name, one in (rounds or {}).items():
        past = one.histories
        arrays |= _arrays_of(past.rows, f"{name}_rows") | _arrays_of(one.targets, f"{name}_targets")
        arrays |= {f"{name}_ages": past.event_ages, f"{name}_starts": past.event_starts}
        arrays |= {f"{name}_values": one.values, "repeats": past.repeats, "in_days": past.in_days}
    np.savez(folder / "stages.npz", **arrays)


def _arrays_of(matrix: csr_array, name: str) -> dict[str, Any]:
    return {f"{name}_{key}": getattr(matrix, key) for key in ("indices", "indptr", "shape")}


def _matrix_in(stored: Any, name: str) -> csr_array:
    items, starts, shape = (stored[f"{name}_{key}"] for key in ("indices", "indptr", "shape"))
    return csr_array((np.ones(len(items), np.float32), items, starts), shape=tuple(shape.tolist()))
