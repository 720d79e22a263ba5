"""Efficient neural matrix factorisation (Chen et al. 2020), as RecBole 1.2.0 computes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.kernels.portable import Kernels
from noisyrec.lazy import torch
from noisyrec.models.epochs import factor_cost
from noisyrec.models.neural.base import FactorLearner
from noisyrec.values import Dropout, Weight, Width

if TYPE_CHECKING:
    from torch import Tensor


class ENMF(FactorLearner):
    """Scores `s = sum(h * p * q)`, and trains on batches of users without sampling.

    The loss is `w (s^2 over all items) + ((1 - w) s^2 - 2 s over positives)`, summed. Dropout
    acts on `p` in the second term only.

    RecBole pads histories to the longest with an item whose vector is not zero, so that item
    counts as a positive `longest - n` times for a user with `n` rows. It learns through the
    first term only. `padding_term` keeps this, as one weighted term. The last user and the
    last item are the padding.
    """

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        kernels: Kernels,
        embedding_size: Width = 64,
        dropout_prob: Dropout = 0.7,
        negative_weight: Weight = 0.5,
        reg_weight: Weight = 0.0,
        padding_term: bool = False,
        **optimiser: Any,
    ) -> None:
        shapes = {
            "users": (rows.shape[0] + 1, embedding_size),
            "items": (rows.shape[1] + 1, embedding_size),
            "h": (1, embedding_size),
        }
        super().__init__(shapes, random, kernels=kernels, **optimiser)
        for weight in self.parameters.values.values():
            torch.nn.init.xavier_normal_(weight, generator=self.random)
        self.positives = self.padded(rows)
        lengths = self.positives.lengths()
        self.padding_counts = (lengths.max() - lengths).float() * padding_term
        self.dropout_prob = dropout_prob
        self.negative_weight = negative_weight
        self.reg_weight = reg_weight

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        return factor_cost(size, settings["embedding_size"])

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        width = self.parameters.values["h"].shape[1]
        for batch in self.shuffled(len(self.positives)):
            yield batch, self.dropout(self.dropout_prob, len(batch), width)

    def backpropagate(self, *batch: Tensor) -> Tensor:
        users, dropout = batch
        values, gradients = self.parameters.values, self.parameters.gradients
        matmul, weight = self.kernels.matmul, self.negative_weight
        items, h = values["items"], values["h"]
        width = h.shape[1]
        chosen = values["users"].index_select(0, users)
        weighted = chosen * h

        # Over all items, the sum of s^2 is the inner product of two Gram matrices.
        user_gram = matmul(weighted.T, weighted, self.empty(width, width))
        item_gram = matmul(items.T, items, self.empty(width, width))
        matmul(items, 2 * weight * user_gram, gradients["items"])
        slopes = matmul(weighted, 2 * weight * item_gram, torch.empty_like(weighted))
        loss = weight * (user_gram * item_gram).sum()

        dropped = weighted.mul_(dropout)
        positives_loss, dropped_slopes = self.kernels.positives_loss(
            self.positives, users, dropped, items, 1 - weight, gradients["items"]
        )
        counts, scores = self.padding_counts[users], dropped @ items[-1]
        loss += positives_loss + (counts * scores * ((1 - weight) * scores - 2)).sum()
        dropped_slopes.addr_(counts * (2 * (1 - weight) * scores - 2), items[-1])

        slopes.addcmul_(dropped_slopes, dropout)
        torch.sum(chosen.mul_(slopes), 0, keepdim=True, out=gradients["h"])
        gradients["users"].zero_().index_copy_(0, users, slopes.mul_(h))
        gradients["users"][-1] = 0  # An embedding lookup passes no gradient to the padding.
        if self.reg_weight:
            for name in ("users", "items"):
                norm = values[name].norm()
                loss += self.reg_weight * norm
                gradients[name].addcmul_(values[name], self.reg_weight / norm)
        return loss

    def factors(self) -> tuple[Tensor, Tensor]:
        values = self.parameters.values
        return values["users"][:-1] * values["h"], values["items"][:-1]
