"""From a source's rows to a model to serve. Only what `SecureBudget` returns gets into it."""

import math
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from noisyrec.config import resolve
from noisyrec.config.lookup import is_own, model_named
from noisyrec.config.schema import Config
from noisyrec.data.items.features import PublicItems
from noisyrec.errors import UserError
from noisyrec.models.building import build, needs_ages, reads_ages, reads_items
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.privacy.checks.probes import histories_of
from noisyrec.privacy.checks.replay import replay_check
from noisyrec.release.ledger import Entry
from noisyrec.release.secure import RehearsalBudget, SecureBudget, frequent_items, sure_items
from noisyrec.release.source import ReleaseData, read_source
from noisyrec.serving.folder import StoredRelease, require_storable
from noisyrec.serving.histories import Histories

# Of the budget: for the number of users, and for a catalogue that is not public.
USERS_PART, CATALOGUE_PART = 0.003, 0.25
MIN_CATALOGUE = 2
# Rows are stale unless this share of the users have one from so many days before `as_of`.
FRESH_SHARE, FRESH_DAYS = 0.01, 14


@dataclass(frozen=True)
class TrainedRelease:
    """A trained model, and the items that it ranks."""

    model: Any
    public: PublicItems
    # With noise.
    users: int | None


@dataclass(frozen=True)
class Recipe:
    """How a release is trained: the class, its settings, the data, and the charge that pays."""

    model: Any
    settings: Mapping[str, Any]
    data: ReleaseData
    charge: Entry

    @classmethod
    def of(cls, config: Config, protocol: str, charge: Entry, as_of: datetime | None) -> Self:
        """Read the data, and look up the class and the settings of the charge's model."""
        name, entry = charge.model, model_named(charge.model)
        model = (entry.private or entry).abilities
        data = read_source(config, charge.dataset, protocol, as_of)
        if needs_ages(model) and data.histories.ages is None:
            raise UserError(
                f"{name} reads time. Write `protocols: [temporal]`, and name the times as "
                "`columns: {time: NAME}`."
            )
        if not (charge.rho or data.feature_kinds) and reads_items(model):
            raise UserError(f"{name} needs `features` under the dataset's `sources`.")
        settings = resolve.private_hyperparameters if entry.private else resolve.hyperparameters
        return cls(model, settings(config, charge.dataset, name), data, charge)

    def train(self, kind: Callable[..., SecureBudget]) -> TrainedRelease:
        """Count the users, choose the items unless they are public, and fit the model."""
        data, rows, left = self.data, self.data.histories.rows, 1 - USERS_PART
        if not self.charge.rho:
            assert data.items is not None
            public = data.described(data.items.index)
            nobody = data.histories[:1].over_items(np.full(rows.shape[1], -1), len(public.table))
            return TrainedRelease(self._fit(public, nobody, None), public, None)
        noised = self._budget(kind, USERS_PART).release(rows.shape[:1], sensitivity=1, share=1)
        users = max(round(noised[0]), 1)
        if data.items is not None and data.is_public:
            ids = data.items.index
        else:
            budget, left = self._budget(kind, CATALOGUE_PART), left - CATALOGUE_PART
            # Sorted, so that their order says nothing.
            chosen = frequent_items(rows, budget, self.charge.catalogue_delta)
            ids = data.item_ids[chosen].sort_values()
            if data.items is not None:
                ids = ids.difference(data.items.attrs["left_out"])
            if len(ids) < MIN_CATALOGUE:
                raise self._too_few_items()
        public, budget = data.described(ids), self._budget(kind, left, users)
        return TrainedRelease(self._fit(public, data.histories_over(ids), budget), public, users)

    def to_store(self, trained: TrainedRelease, card: dict[str, Any]) -> StoredRelease:
        """Gather what a release's folder holds of a trained model."""
        data, ids = self.data, list(trained.public.table.index)
        catalogue = {"public": data.is_public, "layout": data.public_layout()}
        catalogue["encoding"] = trained.public.encoding.parts
        return StoredRelease(
            self.charge.model,
            ids,
            np.ones(len(ids), bool),
            trained.model.ranker,
            data.histories.repeats,
            data.as_of.isoformat() if data.as_of and data.histories.in_days else None,
            None if data.items is None else catalogue,
            card,
        )

    @property
    def is_stale(self) -> bool:
        """Whether the model reads ages in days, and would see next to nothing as recent.

        It counts users, so that one stray date cannot make an old export look fresh.
        """
        histories = self.data.histories
        if not (histories.in_days and reads_ages(self.model)):
            return False
        users, _, ages = histories.events()
        return len(np.unique(users[ages <= FRESH_DAYS])) < FRESH_SHARE * histories.shape[0]

    def rehearse(self) -> int:
        """Train once with noise that is thrown away, to meet any failure before the charge.

        Nothing of that model leaves this process. It returns the bytes to keep free on the disk.
        """
        name, data = self.charge.model, self.data
        if self.charge.catalogue_delta:
            budget = self._budget(RehearsalBudget, CATALOGUE_PART)
            if sure_items(data.histories.rows, budget, self.charge.catalogue_delta) < MIN_CATALOGUE:
                raise self._too_few_items()
        trial = self.train(RehearsalBudget)
        if self.model.personalised and not trial.model.personalised:
            raise UserError(
                f"at ε = {self.charge.epsilon:g}, {name} would keep no item of this data, and give "
                "everyone the same list. Nothing was spent. Give a larger --epsilon, or release "
                "Hybrid with the `features` of an items file."
            )
        require_storable(trial.model.ranker, len(trial.public.table))
        if self.charge.rho and is_own(name):
            self._check_own_code(trial)
        # Other noise can give a larger model.
        return 2 * len(pickle.dumps([trial.model.ranker, trial.public.table], protocol=5))

    def _check_own_code(self, trial: TrainedRelease) -> None:
        """Run the replay check on a plug-in, whose sensitivities nobody here has proven."""
        histories = self.data.histories_over(trial.public.table.index)
        epsilon, delta = self.charge.epsilon, self.charge.delta

        def train(rows: csr_array, valid: csr_array, budget: Budget) -> Any:
            # The number of users is private here, so the check's other rows get one more.
            if not valid.nnz:
                rows.resize((rows.shape[0] + 1, rows.shape[1]))
            timed = Histories(rows) if histories.ages is None else histories_of(rows, histories)
            return self._fit(trial.public, timed, budget, seed=0)

        def new_budget(*_: Any) -> Budget:
            return RehearsalBudget(epsilon, delta, users=trial.users)

        rows = histories.rows
        found = replay_check(train, rows, rows, epsilon, delta, USER, 0, new_budget)
        if found > epsilon:
            fault = "understates a sensitivity"
            if math.isinf(found):
                fault = "reads the rows, or their number, outside its budget"
            raise UserError(
                f"{self.charge.model} {fault}, so it has no guarantee. Nothing was spent. See "
                '"Your own private model" in docs/central-dp.md.'
            )

    def _fit(
        self,
        public: PublicItems,
        histories: Histories,
        budget: Budget | None,
        seed: int | None = None,
    ) -> Any:
        timed = None if histories.ages is None else histories
        inputs = public.inputs(public.table.index) | {"epsilon": self.charge.epsilon}
        random = np.random.default_rng(seed)
        return build(
            self.model, histories.rows, random, self.settings, timed, budget=budget, **inputs
        )

    def _budget(self, kind: Callable[..., SecureBudget], part: float, *users: int) -> SecureBudget:
        delta = self.charge.delta - self.charge.catalogue_delta
        return kind(self.charge.epsilon, delta, part, *users)

    def _too_few_items(self) -> UserError:
        return UserError(
            f"too few items have enough users to be named privately at ε = "
            f"{self.charge.epsilon:g}. Give a larger --epsilon. Or list a public catalogue in an "
            "`items` file, and write `public_catalogue: true` under `release:`."
        )
