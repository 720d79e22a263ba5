"""`noisyrec compare`: which lists held more of what users did next."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import t as student

from noisyrec.config.schema import Config
from noisyrec.data.matrix import from_pairs, lengths, without
from noisyrec.errors import UserError
from noisyrec.release.service.orders import Orders, config_for
from noisyrec.release.service.other_lists import fresh_release, read_lists
from noisyrec.serving.folder import FORMAT_VERSION, StoredRelease, read_release
from noisyrec.serving.inputs import UNKNOWN, ItemNumbers
from noisyrec.serving.ranker import Ranker
from noisyrec.serving.recent import HistoryRanker, TrendingRanker

# A fresh release is advised where it gains at least this share of the recall.
WORTHWHILE = 0.05


@dataclass(frozen=True)
class _Mean:
    """A mean over users, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "_Mean":
        half = student.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
        return cls(values.mean(), values.mean() - half, values.mean() + half)

    def __format__(self, sign: str) -> str:
        return f"{self.value:{sign}z.4f} ({self.low:{sign}z.4f} to {self.high:{sign}z.4f})"


class _Trial:
    """The users who have rows on both sides of a day, and what they had from that day on."""

    def __init__(
        self,
        orders: Orders,
        since: datetime,
        until: datetime | None,
        repeats: bool,
        k: int,
        cores: int,
    ) -> None:
        self.k, self.cores = k, cores
        self.before, self.since, self.repeats = orders.between(None, since), since, repeats
        self.had, self.later = (
            self._positives(self.before),
            self._positives(orders.between(since, until)),
        )
        self.new = without(self.later, self.had)
        self.wanted = self.later if repeats else self.new
        self.users = np.flatnonzero((lengths(self.had) > 0) & (lengths(self.wanted) > 0))
        if len(self.users) < 2:
            raise UserError(
                f"fewer than two users have rows both before {since:%Y-%m-%d} and from then on. "
                "Give another day as --since, and a file that holds the earlier rows too."
            )

    @staticmethod
    def _positives(orders: Orders) -> csr_array:
        rows = orders.data.rows.where(orders.are_positives())
        return from_pairs(rows.users, rows.items, orders.data.index.shape)

    def lists(self, release: StoredRelease) -> pd.DataFrame:
        """Serve the users from their earlier rows, and give the items the numbers of the file."""
        lists = pd.concat(self.before.lists(release, self.users, self.k, self.cores, self.since))
        numbers = ItemNumbers(self.before.data.index.items.to_pylist()).of(release.ids)
        return lists.assign(item=numbers[lists["item"]])

    def baseline(self, ranker: Ranker, repeats: bool) -> StoredRelease:
        ids, day = self.before.data.index.items.to_pylist(), self.since.isoformat()
        listed = np.ones(len(ids), bool)
        return StoredRelease(FORMAT_VERSION, "", ids, listed, ranker, repeats, day, None, None)

    def recalls(self, lists: pd.DataFrame, wanted: csr_array) -> np.ndarray:
        """Return the share of each user's wanted items that their list holds, if they have any."""
        lists = lists[lists["item"] != UNKNOWN]
        listed = from_pairs(lists["user"].to_numpy(), lists["item"].to_numpy(), wanted.shape)
        users = self.users[lengths(wanted)[self.users] > 0]
        return (listed * wanted).sum(axis=1)[users].astype(float) / lengths(wanted)[users]


def compare(
    orders: Path,
    contenders: list[Path],
    since: datetime,
    until: datetime | None,
    k: int,
    configfile: Path | None,
    cores: int,
) -> Iterator[str]:
    """Yield the lines of the comparison."""
    paths = {str(path): path for path in contenders}
    # A folder may also be the parts of one table of lists.
    releases = {name: read_release(path) for name, path in paths.items() if _is_release(path)}
    cards = {name: json.loads(one.card or "{}") for name, one in releases.items()}
    card: dict[str, Any] = next(iter(cards.values()), {})
    config = config_for(configfile, card.get("dataset"), "path", orders)
    read = Orders.read(orders, config, card, needs_times=True)
    yield from read.described()
    repeats = any(one.repeats for one in releases.values())
    repeats |= bool(config and config.sources[config.datasets[0]].repeats)
    trial = _Trial(read, since, until, repeats, k, cores)

    lists = {}
    for name, path in paths.items():
        if name in releases:
            lists[name] = trial.lists(releases[name])
            yield from _seen_future(name, cards[name], since)
            continue
        columns = {role: read.data.understood.columns[role] for role in ("user", "item")}
        lists[name] = read_lists(path, read.data.index, columns, k)
        if lacking := len(np.setdiff1d(trial.users, lists[name]["user"])):
            yield f"Warning: {name} has no list for {lacking:,} of the users, who count as misses."
    history, popular = (one + "*" * (one in paths) for one in ("History", "Popularity"))
    lists[history] = trial.lists(trial.baseline(HistoryRanker(), True))
    counts = TrendingRanker(trial.had.sum(axis=0) + 1.0)
    lists[popular] = trial.lists(trial.baseline(counts, repeats))

    yield from _table(trial, lists, k)
    recalls = {name: trial.recalls(one, trial.wanted) for name, one in lists.items()}
    yield "\nWhich is better? Each difference is paired by user, with its 95% interval."
    for one, other in combinations(sorted(lists, key=lambda name: name not in releases), 2):
        if one in paths and (repeats or other != history):
            gain = _Mean.of(recalls[one] - recalls[other])
            standing = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else None
            yield f"  {one} is {standing or 'not clearly different from'} {other}: {gain:+}"
    if releases:
        best = max(releases, key=lambda name: recalls[name].mean())
        yield "\nIs it time for the next release?"
        free = recalls[history].mean()
        advice = _next_release(trial, best, releases[best], recalls[best], free, config)
        yield from (f"  {line}" for line in advice)
    yield "\nThese figures come from true rows, so no privacy guarantee covers them."


def _is_release(path: Path) -> bool:
    return any((path / name).exists() for name in ("model.json", "card.json", "items.parquet"))


def _trained_until(card: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(card.get("as_of") or card.get("date") or "9999-01-01T00:00Z")


def _seen_future(name: str, card: dict[str, Any], since: datetime) -> Iterator[str]:
    if card.get("epsilon") != 0 and (day := _trained_until(card)) > since:
        yield (
            f"Warning: {name} may have learnt from rows up to {day:%Y-%m-%d}. If its file went "
            f"past {since:%Y-%m-%d}, it has seen the answers, and its figures are too good."
        )


def _table(trial: _Trial, lists: dict[str, pd.DataFrame], k: int) -> Iterator[str]:
    newcomers = np.count_nonzero((lengths(trial.had) == 0) & (lengths(trial.later) > 0))
    yield (
        f"\nRecall@{k} is the share of a user's items from {trial.since:%Y-%m-%d} on that their "
        f"list holds. It is the mean of {len(trial.users):,} users, with its 95% interval, and "
        f"leaves out {newcomers:,} who have no earlier row."
    )
    columns = {"items new to the user": trial.new} if trial.new[trial.users].nnz else {}
    if trial.repeats:
        columns = {"all items": trial.later} | columns
    elif trial.later.nnz > 1.05 * trial.new.nnz:
        yield "Users often have an item again. With `repeats: true` under the source, that counts."
    width = max(map(len, lists))
    yield "  ".join(["", " " * width, *(f"{title:27}" for title in columns)]).rstrip()
    for name, one in lists.items():
        cells = (
            f"{_Mean.of(trial.recalls(one, wanted)):}".ljust(27) for wanted in columns.values()
        )
        yield "  ".join(["", name.ljust(width), *cells]).rstrip()


def _next_release(
    trial: _Trial,
    name: str,
    release: StoredRelease,
    recalls: np.ndarray,
    of_history: float,
    config: Config | None,
) -> Iterator[str]:
    """Measure what a release made on the first day of the period would have gained."""
    card, numbers = json.loads(release.card or "{}"), trial.before.item_numbers(release)
    lacking = ((numbers == UNKNOWN) | ~release.listed[numbers])[trial.wanted[trial.users].indices]
    if lacking.mean() >= 0.01:
        yield (
            f"{name} cannot list {lacking.mean():.0%} of what these users had next. "
            "`noisyrec add-items` takes in new items at no cost in budget, so try that first."
        )
    if card.get("epsilon") == 0:
        yield f"No. {name} learns nothing from users' rows, so only new items can outdate it."
        return
    if (day := _trained_until(card)) >= trial.since:
        yield f"To tell, give a --since after {day:%Y-%m-%d}, which is the date of {name}."
        return
    try:
        if config is None:
            raise UserError("that needs the release's config. Name it with --configfile.")
        fresh = fresh_release(release, card["epsilon"], config, trial.since)
    except UserError as error:
        yield f"A fresh release could not be tried: {error}"
        return
    of_fresh = trial.recalls(trial.lists(fresh), trial.wanted)
    gain = _Mean.of(of_fresh - recalls)
    if of_fresh.mean() <= of_history:
        yield "No. Even a fresh release of this model does not beat History, which costs no budget."
    elif gain.low > 0 and gain.value >= WORTHWHILE * recalls.mean():
        yield f"Yes. A fresh release reaches {of_fresh.mean():.4f}, against {recalls.mean():.4f}."
    else:
        yield f"Not yet. A fresh release shows no clear gain of {WORTHWHILE:.0%} or more."
    yield (
        f"{name} is {(trial.since - day).days:,} days old on {trial.since:%Y-%m-%d}. One trial of "
        f"a release of that day, at the same ε, changed the recall by {gain:+}."
    )
