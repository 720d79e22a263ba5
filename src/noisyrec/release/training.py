"""From a source's rows to a model to serve. Only what `SecureBudget` returns gets into it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from noisyrec.data.items.public_items import PublicItems
from noisyrec.errors import UserError
from noisyrec.models.building import build
from noisyrec.models.contract import Model
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.release.private_catalogue import frequent_items
from noisyrec.release.secure import Progress, SecureBudget
from noisyrec.release.source import ReleaseData

# Of rho: for the number of users, and for a catalogue where the source has none.
USERS_PART, CATALOGUE_PART = 0.003, 0.25
MIN_CATALOGUE = 2


@dataclass(frozen=True)
class Spending:
    epsilon: float
    delta: float
    # The part of `delta` that choosing a catalogue takes.
    catalogue_delta: float

    def budget(self, part: float, **more: Any) -> SecureBudget:
        return SecureBudget(self.epsilon, self.delta - self.catalogue_delta, part, **more)


@dataclass(frozen=True)
class TrainedRelease:
    model: Model
    item_ids: pd.Index
    # With noise.
    users: int | None


def train_privately(
    model: type[Model],
    settings: Mapping[str, Any],
    source: ReleaseData,
    spending: Spending,
    progress: Progress,
) -> TrainedRelease:
    total = np.array([source.rows.shape[0]])
    users = max(round(spending.budget(USERS_PART).release(total, sensitivity=1, share=1)[0]), 1)
    left, public = 1 - USERS_PART, source.catalogue
    if public is None:
        budget, left = spending.budget(CATALOGUE_PART, progress=progress), left - CATALOGUE_PART
        # Sorted, so that their order says nothing.
        ids = source.item_ids[
            frequent_items(source.rows, budget, spending.catalogue_delta)
        ].sort_values()
        if len(ids) < MIN_CATALOGUE:
            raise UserError(
                "too few items have enough users to be named privately at this epsilon, and the "
                "ledger has counted the attempt. List the catalogue in an `items` file."
            )
        public = PublicItems(pd.DataFrame(index=ids), csr_array((len(ids), 0), dtype=np.float32))
    budget = spending.budget(left, users=users, progress=progress)
    rows = source.rows_over(public.table.index)
    return TrainedRelease(
        fit(model, settings, public, rows, budget, np.random.default_rng()),
        public.table.index,
        users,
    )


def train_on_nobody(model: type[Model], public: PublicItems) -> TrainedRelease:
    """For a model that reads no other user's rows."""
    nobody = csr_array((1, len(public.table)), dtype=np.float32)
    return TrainedRelease(
        fit(model, {}, public, nobody, None, np.random.default_rng()), public.table.index, None
    )


def fit(
    model: type[Model],
    settings: Mapping[str, Any],
    public: PublicItems,
    rows: csr_array,
    budget: Budget | None,
    random: np.random.Generator,
) -> Model:
    return build(model, rows, random, settings, budget=budget, **public.inputs(public.table.index))
