"""Uniform negative sampling without rejection, so that it never waits on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from noisyrec.kernels.rows import Rows
from noisyrec.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


class NegativeSampler:
    """Pairs each positive with an item that its user lacks. A user with every item has no pair."""

    def __init__(self, positives: Rows, n_items: int) -> None:
        users = positives.owners().long()
        lacking = n_items - positives.lengths()[users]
        usable = lacking > 0
        self.users, self.positives = users[usable], positives.columns[usable].long()
        self._lacking = lacking[usable]
        self._starts = positives.starts[self.users]
        self._n_items = n_items
        # For each positive, how many lacking items lie below it; one ascending run per user.
        own_below = torch.arange(len(users), device=users.device) - positives.starts[users]
        self._lacking_below = users * n_items + positives.columns - own_below

    def draw(self, random: torch.Generator) -> Tensor:
        """The r-th lacking item is r plus the number of the user's positives below it."""
        rank = torch.empty_like(self.users).random_(generator=random) % self._lacking
        found = torch.searchsorted(
            self._lacking_below, self.users * self._n_items + rank, right=True
        )
        return rank + found - self._starts
