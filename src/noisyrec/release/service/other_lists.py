"""The lists that a comparison sets beside a release: another system's, and a fresh release's."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import data_files
from noisyrec.config.schema import Config
from noisyrec.config.source import Columns, Source
from noisyrec.data.index import Index
from noisyrec.data.reading.columns import plain_name
from noisyrec.data.reading.interaction_files import open_interactions
from noisyrec.data.sources import load_rows
from noisyrec.errors import UserError, no_such_file
from noisyrec.release.command import recipe_for
from noisyrec.release.request import Request
from noisyrec.release.secure import RehearsalBudget
from noisyrec.release.spending import entry_for
from noisyrec.serving.folder import StoredRelease
from noisyrec.serving.inputs import UNKNOWN, ItemNumbers


def read_lists(path: Path, index: Index, id_columns: dict[str, str], k: int) -> pd.DataFrame:
    """Return each user's first k items in a file of lists, with the numbers that `index` has."""
    if not path.exists():
        raise UserError(no_such_file(path))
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


def fresh_release(
    like: StoredRelease, epsilon: float, config: Config, since: datetime
) -> StoredRelease:
    """Train a release's model again on the rows before `since`. It never leaves this process."""
    [dataset] = config.datasets
    protocol = "temporal" if like.as_of else config.protocols[0]
    is_public = bool(like.catalogue and like.catalogue["public"] and config.sources[dataset].items)
    if dataset not in DATASETS:
        plan = config.release.model_copy(update={"public_catalogue": is_public})
        config = config.model_copy(update={"release": plan})
    charge = entry_for(config, dataset, like.model, epsilon, Path())
    recipe = recipe_for(config, Request(dataset, protocol, like.model, epsilon), charge, since)
    with threadpool_limits(1):
        trained = recipe.train(RehearsalBudget)
    ids = list(trained.public.table.index)
    return replace(
        like,
        ids=ids,
        listed=np.ones(len(ids), bool),
        ranker=trained.model.ranker,
        as_of=since.isoformat() if recipe.data.histories.in_days else None,
    )
