"""A multinomial autoencoder trained by DP-SGD (Abadi et al. 2016). One example is one user."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.kept_items import MAX_ITEMS, FunctionRanker, KeptItemsModel, power, unit_rows
from noisyrec.parallel import spans
from noisyrec.privacy.budgets.budget import USER, Budget
from noisyrec.values import Passes, Rate, Size, Width

MARGIN = 1.0
MAX_DIMENSION, MAX_BATCH, MIN_STEPS, MAX_STEPS = 64, 8192, 60, 300
# The share of a user's items that is hidden from the encoder, to be predicted.
DROPOUT = 0.4
# The bias is the last column of the table times this, which is its share of a gradient's norm.
BIAS_INPUT = 0.3
# Gradients are clipped to this norm. Nearly all are longer, so every user counts alike.
CLIP = 0.01
BLOCK_CELLS = 1 << 18


def split_profiles(rows: csr_array, users: np.ndarray, key: int) -> tuple[csr_array, csr_array]:
    """Split the users' rows into those that the encoder is shown and those that it predicts.

    A hash of key, user and item decides, so no user's draws depend on how many rows others have.
    """
    batch = rows[users]
    owners, items = pairs(batch)
    draws = (users[owners] * rows.shape[1] + items).astype(np.uint64) + np.uint64(key)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        draws = (draws ^ draws >> np.uint64(31)) * np.uint64(factor)
    hide = draws < np.uint64(DROPOUT * 2**64)
    hidden_before = np.concatenate([[0], np.cumsum(hide)])[batch.indptr]
    shown = csr_array((batch.data[~hide], items[~hide], batch.indptr - hidden_before), batch.shape)
    return shown, csr_array((batch.data[hide], items[hide], hidden_before), batch.shape)


def clipped_gradient(table: np.ndarray, shown: csr_array, hidden: csr_array) -> np.ndarray:
    """Sum the users' gradients by `table`, each clipped to a norm of `CLIP`.

    A user's loss is the cross-entropy of their hidden items, in a softmax over all but the shown
    ones. Their gradient is `slopes code' + input code_slopes'`, and the first factors are
    orthogonal, so its norm follows from those of the four vectors and it is never stored.
    """
    inputs = unit_rows(shown).astype(np.float32)
    codes = inputs @ table
    codes[:, -1] = BIAS_INPUT
    code_slopes, total = np.empty_like(codes), np.zeros_like(table)
    n_hidden = lengths(hidden).astype(np.float32)[:, None]
    has_input = (lengths(shown) > 0)[:, None]
    shown_cells, hidden_cells = (
        users * len(table) + items for users, items in (pairs(shown), pairs(hidden))
    )
    for block in spans(len(codes), max(BLOCK_CELLS // len(table), 128)):
        first = block.start * len(table)
        slopes = codes[block] @ table.T
        cells = slopes.reshape(-1)
        # Finite, for a user who is shown every item. They have no hidden one, and add nothing.
        cells[shown_cells[shown.indptr[block.start] : shown.indptr[block.stop]] - first] = -1e30
        slopes -= slopes.max(axis=1, keepdims=True)
        np.exp(slopes, out=slopes)
        slopes *= n_hidden[block] / slopes.sum(axis=1, keepdims=True)
        cells[hidden_cells[hidden.indptr[block.start] : hidden.indptr[block.stop]] - first] -= 1
        back = slopes @ table
        back[:, -1] = 0
        squares = _squares(slopes) * _squares(codes[block]) + has_input[block] * _squares(back)
        factors = CLIP / np.maximum(np.sqrt(squares), CLIP)
        total += slopes.T @ (codes[block] * factors)
        code_slopes[block] = back * factors
    return total + inputs.T @ code_slopes


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.vecdot(vectors, vectors)[:, None]


class PrivateMultVAE(KeptItemsModel):
    """Trains the smallest model of MultVAE's kind, because every parameter gets noise.

    It has no hidden layer and samples no code, and one table of item vectors both encodes and
    decodes. The bias starts at the log of the released counts.
    """

    units = (USER,)

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        budget: Budget,
        max_items: Size | None = None,
        private_dimension: Width | None = None,
        private_steps: Passes | None = None,
        private_step_size: Rate = 0.04,
    ) -> None:
        kept = self.keep_items(rows, budget, max_items, MARGIN)
        self.ranker = FunctionRanker(self.item_counts, self.is_kept, self.kept_scores)
        n_users = budget.users(rows)
        strength = math.sqrt(power(n_users, budget))
        width = private_dimension or min(max(round(strength / 4), 2), MAX_DIMENSION)
        # From public numbers only: the accountant takes the rate and the steps as fixed beforehand.
        rate = min(0.25, MAX_BATCH / n_users)
        steps = private_steps or min(max(round(strength / 2), MIN_STEPS), MAX_STEPS)

        def gradient_of(users: np.ndarray) -> np.ndarray:
            key = int(random.integers(2**63))
            return clipped_gradient(self.table, *split_profiles(kept, users, key))

        gradients = budget.sampled(
            gradient_of, users=rows.shape[0], rate=rate, steps=steps, sensitivity=CLIP
        )
        if not self.n_kept:
            return
        settings = {"private_dimension": width, "private_steps": steps, "sample_rate": rate}
        self.chosen = {**self.chosen, **settings}
        self.table = random.normal(0, 0.1, (self.n_kept, width + 1)).astype(np.float32)
        self.table[:, -1] = np.log(self.item_counts[self.head]) / BIAS_INPUT
        momentum = np.zeros_like(self.table)
        for gradient in gradients:
            # One scale for all cells: Adam's own for each would mostly measure the noise.
            momentum += (gradient / np.sqrt(np.square(gradient).mean()) - momentum) / 2
            self.table -= private_step_size * momentum

    def kept_scores(self, profiles: csr_array) -> np.ndarray:
        codes = unit_rows(profiles).astype(np.float32) @ self.table * math.sqrt(1 - DROPOUT)
        codes[:, -1] = BIAS_INPUT
        return codes @ self.table.T

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        items = min(size.items, settings.get("max_items") or MAX_ITEMS)
        width = settings.get("private_dimension") or MAX_DIMENSION
        batch, steps = min(size.users / 4, MAX_BATCH), settings.get("private_steps") or MAX_STEPS
        return Cost(
            # The accountant imports torch.
            500 + (40 * (items + batch) * width + 40 * size.rows) / 1e6,
            20 + steps * batch * items * (6 * width + 200) / FLOPS,
            f"private MultVAE holds vectors of {width:,} numbers for up to {items:,} items",
            "Lower `private_dimension`",
        )
