"""LightGCN (He et al. 2020), as RecBole 1.2.0 computes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from noisyrec.cost import FLOPS, Cost, DataSize
from noisyrec.kernels.portable import Kernels, Rows
from noisyrec.lazy import torch
from noisyrec.models.epochs import factor_cost
from noisyrec.models.neural.base import FactorLearner
from noisyrec.values import Layers, Weight, Width

if TYPE_CHECKING:
    from torch import Tensor


class NegativeSampler:
    """Pairs each positive with a uniformly drawn item that its user lacks.

    It rejects no draw, so it never waits on the device. A user with every item has no pair.
    """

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
        """Draw the negatives. The r-th lacking item is r plus the user's positives below it."""
        rank = torch.empty_like(self.users).random_(generator=random) % self._lacking
        found = torch.searchsorted(
            self._lacking_below, self.users * self._n_items + rank, right=True
        )
        return rank + found - self._starts


class LightGCN(FactorLearner):
    """Averages the layers of a propagation over the whole graph, for every batch.

    The loss is BPR with one uniform negative, plus `reg_weight` x the sum of the Frobenius
    norms (not squared) of the batch's user, positive and negative vectors / batch size.
    Nodes are the users, then the items.
    """

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        kernels: Kernels,
        embedding_size: Width = 64,
        n_layers: Layers = 2,
        reg_weight: Weight = 1e-5,
        **optimiser: Any,
    ) -> None:
        self.n_users, n_items = rows.shape
        shape = (self.n_users + n_items, embedding_size)
        super().__init__({"nodes": shape}, random, kernels=kernels, **optimiser)
        for side in self._sides(self.parameters.values["nodes"]):
            bound = (6 / (len(side) + 1 + embedding_size)) ** 0.5  # Xavier, with the padding row
            side.uniform_(-bound, bound, generator=self.random)
        user_scale, item_scale = (diags_array((rows.sum(axis) + 1e-7) ** -0.5) for axis in (1, 0))
        graph = (user_scale @ rows @ item_scale).tocsr()
        self.to_users = Rows.of(graph, self.device)
        self.to_items = Rows.of(graph.T.tocsr(), self.device)
        self.sampler = NegativeSampler(self.to_users, n_items)
        self.n_layers = n_layers
        self.reg_weight = reg_weight
        # Never needed at the same time as the gradient, and one buffer less to keep in the cache.
        self._sums = self.parameters.gradients["nodes"]
        self._slopes = self.empty(*shape).zero_()

    def _sides(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        return nodes[: self.n_users], nodes[self.n_users :]

    def _sum_layers(self, nodes: Tensor, out: Tensor, triples: Tensor | None = None) -> Tensor:
        """Compute `(1 + A + ... + A^L) nodes`, at least in the rows that `triples` names.

        The graph is bipartite, so the users' layer k + 2 follows from their layer k, and the
        items' layers are only ever needed as one sum. `A` is symmetric, so this function is
        its own gradient.
        """
        if self.n_layers == 0:
            return out.copy_(nodes)
        (users, items), (user_sums, item_sums) = self._sides(nodes), self._sides(out)
        product = self.kernels.product
        needed_users = None if triples is None else triples[0]
        needed_items = None if triples is None else triples[1:] - self.n_users
        if self.n_layers == 1:
            before_last = users
            product(self.to_users, items, user_sums, plus=users, needed=needed_users)
        else:
            layers = [users, product(self.to_users, items, torch.empty_like(users))]
            while len(layers) <= self.n_layers:
                layers.append(self.kernels.round_trip(self.to_items, self.to_users, layers[-2]))
            before_last = sum(layers[1:-1], start=users)
            torch.add(before_last, layers[-1], out=user_sums)
        product(self.to_items, before_last, item_sums, plus=items, needed=needed_items)
        return out

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        width, batches = settings["embedding_size"], size.rows / settings["train_batch_size"]
        per_batch = 8 * width * (settings["n_layers"] * size.rows + 4 * (size.users + size.items))
        plain = factor_cost(size, width)
        return Cost(2 * plain.megabytes, plain.seconds + batches * per_batch / FLOPS)

    def batches(self) -> Iterator[tuple[Tensor]]:
        sampler = self.sampler
        items = sampler.positives + self.n_users, sampler.draw(self.random) + self.n_users
        triples = torch.stack([sampler.users, *items], dim=1).int()
        for batch in self.shuffled(len(triples)):
            if len(batch):
                yield (triples.index_select(0, batch).T.contiguous().long(),)

    def backpropagate(self, *batch: Tensor) -> Tensor:
        (triples,) = batch
        nodes, gradient = self.parameters.values["nodes"], self.parameters.gradients["nodes"]
        sums = self._sum_layers(nodes, self._sums, triples)
        loss = self.kernels.bpr_loss(sums, triples, (self.n_layers + 1) ** -2, self._slopes)
        self._sum_layers(self._slopes, gradient)
        self.kernels.clear_rows(self._slopes, triples.flatten())
        weight = self.reg_weight / triples.shape[1]
        return loss + self.kernels.norm_loss(nodes, triples, weight, gradient)

    def factors(self) -> tuple[Tensor, Tensor]:
        sums = self._sum_layers(self.parameters.values["nodes"], self._sums)
        return self._sides(sums.div_(self.n_layers + 1))
