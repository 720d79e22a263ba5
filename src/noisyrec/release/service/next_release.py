"""Whether it is time for the next release: what a fresh one would have gained."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from noisyrec.config.datasets import DATASETS
from noisyrec.config.schema import Config
from noisyrec.data.reading.times import microseconds
from noisyrec.errors import UserError
from noisyrec.release.ledger import entry_for
from noisyrec.release.secure import RehearsalBudget
from noisyrec.release.service.trial import Mean, Trial
from noisyrec.release.training import Recipe
from noisyrec.serving.folder import StoredRelease
from noisyrec.serving.inputs import UNKNOWN

# A fresh release is advised where it gains at least this share of the recall.
WORTHWHILE = 0.05


def date_of(release: StoredRelease) -> datetime:
    """Return the moment up to which a release may have learnt from rows."""
    card = release.card
    return datetime.fromisoformat(card.get("as_of") or card.get("date") or "9999-01-01T00:00Z")


def advice(trial: Trial, name: str, release: StoredRelease) -> Iterator[str]:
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
        if date_of(release) >= trial.since:
            trial = _later_half(trial, name, date_of(release))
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
        f"{name} is {(trial.since - date_of(release)).days:,} days old on {trial.since:%Y-%m-%d}. "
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
