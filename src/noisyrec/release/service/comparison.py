"""`noisyrec compare`: which lists held more of what users did next."""

from collections.abc import Iterator
from datetime import datetime
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from noisyrec.data.matrix import lengths
from noisyrec.release.service.next_release import advice, date_of
from noisyrec.release.service.orders import Orders
from noisyrec.release.service.trial import Mean, Trial, read_lists
from noisyrec.serving.folder import FILES, read_release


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
    card = next((one.card for one in releases.values()), {})
    read = Orders.read(orders, card, configfile, needs_times=True)
    yield from read.described()
    repeats = any(one.repeats for one in releases.values())
    repeats |= bool(read.config and any(one.repeats for one in read.config.sources.values()))
    trial = Trial(read.between(None, until), since, repeats, k, cores)

    lists = {}
    for name, path in paths.items():
        if name in releases:
            lists[name] = trial.lists(releases[name])
            if releases[name].card.get("epsilon") != 0 and (day := date_of(releases[name])) > since:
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
        newest = max(reversed(releases), key=lambda name: date_of(releases[name]))
        yield "\nIs it time for the next release?"
        yield from (f"  {line}" for line in advice(trial, newest, releases[newest]))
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
    columns = {"items new to the user": trial.new} if trial.new[trial.users].nnz else {}
    if trial.repeats:
        columns = {"all items": trial.later} | columns
    elif trial.later.nnz > 1.05 * trial.new.nnz:
        yield "Users often have an item again. With `repeats: true` under the source, that counts."
    width = max(map(len, lists))
    yield "  ".join(["", " " * width, *(f"{title:27}" for title in columns)]).rstrip()
    for name, one in lists.items():
        cells = (f"{Mean.of(trial.recalls(one, wanted)):}".ljust(27) for wanted in columns.values())
        yield "  ".join(["", name.ljust(width), *cells]).rstrip()
