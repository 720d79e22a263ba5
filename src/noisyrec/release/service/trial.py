"""Scoring lists on what users did from a day on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtrit

from noisyrec.config.locations import data_files
from noisyrec.config.source import Columns, Source
from noisyrec.data.index import Index
from noisyrec.data.matrix import from_pairs, lengths, without
from noisyrec.data.reading.columns import plain_name
from noisyrec.data.reading.opening import open_interactions
from noisyrec.data.sources import load_rows
from noisyrec.errors import UserError
from noisyrec.release.service.orders import Orders
from noisyrec.serving.folder import StoredRelease
from noisyrec.serving.inputs import UNKNOWN, ItemNumbers
from noisyrec.serving.ranker import Ranker
from noisyrec.serving.recent import HistoryRanker, TrendingRanker


@dataclass(frozen=True)
class Mean:
    """A mean over users, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
        return cls(values.mean(), values.mean() - half, values.mean() + half)

    def __format__(self, sign: str) -> str:
        # Users who all agree, as when none has a hit, say nothing of the spread.
        ends = f" ({self.low:{sign}z.4f} to {self.high:{sign}z.4f})" * bool(self.low != self.high)
        return f"{self.value:{sign}z.4f}{ends}"


class Trial:
    """The users who have rows on both sides of a day, and what they had from that day on."""

    def __init__(self, orders: Orders, since: datetime, repeats: bool, k: int, cores: int) -> None:
        self.orders, self.since, self.repeats, self.k, self.cores = orders, since, repeats, k, cores
        self.before = orders.between(None, since)
        self.had, self.later = _positives(self.before), _positives(orders.between(since, None))
        self.new = without(self.later, self.had)
        self.wanted = self.later if repeats else self.new
        self.users = np.flatnonzero((lengths(self.had) > 0) & (lengths(self.wanted) > 0))
        if len(self.users) < 2:
            raise UserError(
                f"fewer than two users have rows both before {since:%Y-%m-%d} and from then on. "
                "Give another day as --since, and a file that holds the earlier rows too."
            )

    def lists(self, release: StoredRelease) -> pd.DataFrame:
        """Serve the users from their earlier rows, and give the items the numbers of the file."""
        lists = pd.concat(self.before.lists(release, self.users, self.k, self.cores, self.since))
        numbers = ItemNumbers(self.orders.data.index.items.to_pylist()).of(release.ids)
        return lists.assign(item=numbers[lists["item"]])

    @cached_property
    def by_history(self) -> pd.DataFrame:
        """The lists of each user's own items."""
        return self._lists_of(HistoryRanker(), repeats=True)

    @cached_property
    def by_popularity(self) -> pd.DataFrame:
        """The lists of the items that most users have had."""
        return self._lists_of(TrendingRanker(self.had.sum(axis=0) + 1.0), self.repeats)

    def _lists_of(self, ranker: Ranker, repeats: bool) -> pd.DataFrame:
        ids, day = self.orders.data.index.items.to_pylist(), self.since.isoformat()
        return self.lists(StoredRelease("", ids, np.ones(len(ids), bool), ranker, repeats, day))

    def recalls(self, lists: pd.DataFrame, wanted: csr_array | None = None) -> np.ndarray:
        """Return the share of each user's wanted items that their list holds, if they have any."""
        wanted, lists = self.wanted if wanted is None else wanted, lists[lists["item"] != UNKNOWN]
        listed = from_pairs(lists["user"].to_numpy(), lists["item"].to_numpy(), wanted.shape)
        users = self.users[lengths(wanted)[self.users] > 0]
        return (listed * wanted).sum(axis=1)[users].astype(float) / lengths(wanted)[users]


def _positives(orders: Orders) -> csr_array:
    rows = orders.data.rows.where(orders.are_positives)
    return from_pairs(rows.users, rows.items, orders.data.index.shape)


def read_lists(path: Path, index: Index, id_columns: dict[str, str], k: int) -> pd.DataFrame:
    """Return each user's first k items in a file of lists, with the numbers that `index` has."""
    [file] = data_files("lists", Source(path=path)).rows.values()
    with open_interactions(file, names_only=True) as (table, _):
        names = {plain_name(name): name for name in table.names}
    named = {role: one for role, one in id_columns.items() if plain_name(one) in names}
    if rank := names.get("rank") or names.get("position"):
        source = Source(path=path, columns=Columns(**named, order=rank), feedback="events")
    elif "score" in names:
        source = Source(path=path, columns=Columns(**named, rating=names["score"]))
    else:
        raise UserError(f"{path} needs a column `rank` or `score`, beside `user` and `item`.")
    data = load_rows(data_files("lists", source).rows.values(), timed=bool(rank))
    lists = pd.DataFrame({"user": data.rows.users, "item": data.rows.items})
    lists = lists.iloc[
        np.argsort(-data.rows.values if data.order is None else data.order, kind="stable")
    ]
    lists = lists.drop_duplicates().groupby("user").head(k)
    for side in ("user", "item"):
        own, theirs = (getattr(one, f"{side}s").to_pylist() for one in (index, data.index))
        numbers = ItemNumbers(own).of(theirs)
        if (numbers == UNKNOWN).all():
            raise UserError(
                f"{path}: none of its {side}s is in the orders. It has {theirs[0]!r}, and they "
                f"have {own[0]!r}. Spell the ids alike."
            )
        lists[side] = numbers[lists[side]]
    return lists[lists["user"] != UNKNOWN].drop_duplicates()
