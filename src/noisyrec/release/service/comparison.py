"""`noisyrec compare`: which lists held more of what users did next, and if a new release is due."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from noisyrec.config.datasets import DATASETS
from noisyrec.config.schema import Config
from noisyrec.data.matrix import lengths
from noisyrec.data.reading.times import microseconds
from noisyrec.errors import UserError
from noisyrec.release.ledger import entry_for
from noisyrec.release.secure import RehearsalBudget
from noisyrec.release.service.orders import Orders
from noisyrec.release.service.trial import Mean, Trial, read_lists
from noisyrec.release.training import Recipe
from noisyrec.serving.folder import FILES, StoredRelease, read_release
from noisyrec.serving.inputs import UNKNOWN

# A fresh release is advised where it gains at least this share of the recall.
WORTHWHILE = 0.05


def compare(
    orders: Path,
    contenders: list[Path],
    since: datetime,
    until: datetime | None,
    k: int,
    configfile: Path | None,
    cores: int,
) -> Iterator[str]:
    """Score releases and files of lists on the orders from `since` on, and yield what to print."""
    paths = {str(path): path for path in contenders}
    # A folder may also be the parts of one table of lists.
    releases = {name: read_release(path) for name, path in paths.items() if _is_release(path)}
    card = next((one.card for one in releases.values()), {})
    # A fresh release may have to be trained, with the items' features.
    read = Orders.read(orders, card, configfile, needs_times=True, needs_items=True)
    yield from read.described()
    repeats = any(one.repeats for one in releases.values())
    repeats |= bool(read.config and any(one.repeats for one in read.config.sources.values()))
    trial = Trial(read.between(None, until), since, repeats, k, cores)

    lists = {}
    for name, path in paths.items():
        if release := releases.get(name):
            lists[name] = trial.lists(release)
            if release.card.get("epsilon") != 0 and (day := _date_of(release)) > since:
                yield (
                    f"Warning: {name} may have learnt from rows up to {day:%Y-%m-%d}. If its file "
                    f"went past {since:%Y-%m-%d}, it has seen the answers, and looks too good."
                )
            continue
        columns = {role: read.data.understood.columns[role] for role in ("user", "item")}
        lists[name] = read_lists(path, read.data.index, columns, k)
        if lacking := len(np.setdiff1d(trial.users, lists[name]["user"])):
            yield f"Warning: {name} has no list for {lacking:,} of the users, who count as misses."
    history, popular = (one + "*" * (one in paths) for one in ("History", "Popularity"))
    lists |= {history: trial.by_history, popular: trial.by_popularity}

    yield from _table(trial, lists, k)
    recalls = {name: trial.recalls(one) for name, one in lists.items()}
    yield "\nWhich is better? Each difference is paired by user, with its 95% interval."
    for one, other in combinations(sorted(lists, key=lambda name: name not in releases), 2):
        if one in paths and (repeats or other != history):
            gain = Mean.of(recalls[one] - recalls[other])
            standing = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else None
            yield f"  {one} is {standing or 'not clearly different from'} {other}: {gain:+}"
    if releases:
        newest = max(reversed(releases), key=lambda name: _date_of(releases[name]))
        yield "\nIs it time for the next release?"
        yield from (f"  {line}" for line in _advice(trial, newest, releases[newest]))
    yield "\nThese figures come from true rows, so no privacy guarantee covers them."


def _is_release(path: Path) -> bool:
    return any((path / name).exists() for name in FILES)


def _table(trial: Trial, lists: dict[str, pd.DataFrame], k: int) -> Iterator[str]:
    newcomers = np.count_nonzero((lengths(trial.had) == 0) & (lengths(trial.later) > 0))
    yield (
        f"\nRecall@{k} is the share of a user's items from {trial.since:%Y-%m-%d} on that their "
        f"list holds. It is the mean of {len(trial.users):,} users, with its 95% interval, and "
        f"leaves out {newcomers:,} who have no earlier row."
    )
    # One user gives no interval.
    has_new = np.count_nonzero(lengths(trial.new)[trial.users]) > 1
    columns = {"items new to the user": trial.new} if has_new else {}
    if trial.repeats:
        columns = {"all items": trial.later} | columns
    elif trial.later.nnz > 1.05 * trial.new.nnz:
        yield "Users often have an item again. With `repeats: true` under the source, that counts."
    width = max(map(len, lists))
    yield "  ".join(["", " " * width, *(f"{title:27}" for title in columns)]).rstrip()
    for name, one in lists.items():
        cells = (f"{Mean.of(trial.recalls(one, wanted)):}".ljust(27) for wanted in columns.values())
        yield "  ".join(["", name.ljust(width), *cells]).rstrip()


def _date_of(release: StoredRelease) -> datetime:
    """Return the moment up to which a release may have learnt from rows."""
    card = release.card
    return datetime.fromisoformat(card.get("as_of") or card.get("date") or "9999-01-01T00:00Z")


def _advice(trial: Trial, name: str, release: StoredRelease) -> Iterator[str]:
    """Yield the sentences that say whether to replace the release called `name`."""
    numbers = trial.orders.item_numbers(release)
    lacking = ((numbers == UNKNOWN) | ~release.listed[numbers])[trial.wanted[trial.users].indices]
    if lacking.mean() >= 0.01:
        yield (
            f"{name} cannot list {lacking.mean():.0%} of what these users had next. "
            "`noisyrec add-items` takes in new items at no cost in budget, so try that first."
        )
    if release.card.get("epsilon") == 0:
        yield f"No. {name} learns nothing from users' rows, so only new items can outdate it."
        return
    try:
        if _date_of(release) >= trial.since:
            trial = _later_half(trial, name, _date_of(release))
        if (config := trial.orders.config) is None:
            raise UserError("a fresh release has to be tried. Name its config with --configfile.")
        fresh = _fresh_release(release, config, trial.since)
    except UserError as error:
        yield f"This cannot be told yet: {error}"
        return
    of_old, of_fresh = (trial.recalls(trial.lists(one)) for one in (release, fresh))
    gain = Mean.of(of_fresh - of_old)
    if of_fresh.mean() <= trial.recalls(trial.by_history).mean():
        yield "No. Even a fresh release of this model does not beat History, which costs no budget."
    elif gain.low > 0 and gain.value >= WORTHWHILE * of_old.mean():
        yield f"Yes. A fresh release reaches {of_fresh.mean():.4f}, against {of_old.mean():.4f}."
    else:
        yield f"Not yet. A fresh release shows no clear gain of {WORTHWHILE:.0%} or more."
    yield (
        f"{name} is {(trial.since - _date_of(release)).days:,} days old on {trial.since:%Y-%m-%d}. "
        f"One trial of a release of that day, at the same ε, changed the recall from then on by "
        f"{gain:+}."
    )


def _later_half(trial: Trial, name: str, released: datetime) -> Trial:
    """Return the trial of the later half of the rows that followed a release."""
    times = np.asarray(trial.orders.data.times)
    if not len(later := times[times > microseconds(released)]):
        raise UserError(f"the file has no row after {released:%Y-%m-%d}, the date of {name}.")
    middle = datetime.fromtimestamp(np.median(later) // 1e6, UTC)
    day = middle.replace(hour=0, minute=0, second=0)
    since = day if day > released else middle
    return Trial(trial.orders, since, trial.repeats, trial.k, trial.cores)


def _fresh_release(like: StoredRelease, config: Config, since: datetime) -> StoredRelease:
    """Train a release's model again on the rows before `since`. It never leaves this process."""
    if "epsilon" not in like.card:
        raise UserError("the release lacks its card.json. Copy the whole release again.")
    [dataset], epsilon = config.datasets, like.card["epsilon"]
    protocol = "temporal" if like.as_of else config.protocols[0]
    is_public = bool(like.catalogue and like.catalogue["public"] and config.sources[dataset].items)
    if dataset not in DATASETS:
        plan = config.release.model_copy(update={"public_catalogue": is_public})
        config = config.model_copy(update={"release": plan})
    charge = entry_for(config, dataset, like.model, epsilon, Path())
    recipe = Recipe.of(config, protocol, charge, since)
    with threadpool_limits(1):
        return recipe.to_store(recipe.train(RehearsalBudget), like.card)
