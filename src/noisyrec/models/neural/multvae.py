"""MultVAE (Liang et al. 2018), as RecBole 1.2.0 computes its MultiVAE."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from noisyrec.cost import Cost, DataSize
from noisyrec.data.matrix import lengths, pairs, with_values
from noisyrec.kernels.portable import Kernels, Rows
from noisyrec.lazy import torch
from noisyrec.models.epochs import factor_cost
from noisyrec.models.neural.base import FactorLearner, Factors, copy_of
from noisyrec.parallel import spans
from noisyrec.values import Count, Dropout, Weight, Width

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Autoencoder(Factors):
    """Scores users from a trained MultVAE's weights, without torch."""

    # Weights and biases, from a profile to the last hidden layer.
    layers: list[tuple[np.ndarray, np.ndarray]]

    def for_profiles(self, profiles: csr_array) -> Factors:
        sizes = lengths(profiles)[pairs(profiles)[0]]
        hidden = with_values(profiles, sizes.astype(np.float32) ** -0.5)
        for depth, (weights, bias) in enumerate(self.layers):
            hidden = hidden @ weights + bias
            # The middle layer holds the mean, and then the log-variance.
            is_latent = depth == len(self.layers) // 2
            hidden = hidden[:, : len(bias) // 2] if is_latent else np.tanh(hidden)
        return Factors(np.pad(hidden, [(0, 0), (0, 1)], constant_values=1), self.items)


NOISE_SCALE = 0.01
SOFTMAX_USERS, SOFTMAX_CELLS = 1024, 1 << 25


class MultVAE(FactorLearner):
    """A variational autoencoder with a multinomial likelihood, trained on batches of users.

    A profile is L2-normalised, then dropped out. `latent_dimension` holds the mean and the
    log-variance, half each. Training adds `0.01 N(0, 1) exp(logvar / 2)` to the mean. The KL
    weight is `min(anneal_cap, step / total_anneal_steps)`.

    The last user and the last item are RecBole's padding, which takes part in batches and in
    the softmax. The last column of `output` is its bias. Only the narrow layers between
    `input` and `output` use autograd.
    """

    scores_new_users = True
    private = "noisyrec.models.neural.private_multvae:PrivateMultVAE"

    def __init__(
        self,
        rows: csr_array,
        random: np.random.Generator,
        *,
        kernels: Kernels,
        mlp_hidden_size: list[Width] = [600],  # noqa: B006
        latent_dimension: Annotated[Width, Field(multiple_of=2)] = 128,
        dropout_prob: Dropout = 0.5,
        anneal_cap: Weight = 0.2,
        total_anneal_steps: Count = 200_000,
        **optimiser: Any,
    ) -> None:
        n_items = rows.shape[1] + 1
        encoder = [*mlp_hidden_size, latent_dimension]
        decoder = [latent_dimension // 2, *reversed(mlp_hidden_size)]
        narrow: dict[str, tuple[int, ...]] = {"input.bias": (encoder[0],)}
        for part, widths in (("encoder", encoder), ("decoder", decoder)):
            for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
                narrow[f"{part}{layer}"] = (fan_out, fan_in)
                narrow[f"{part}{layer}.bias"] = (fan_out,)
        wide = {"input": (n_items, encoder[0]), "output": (n_items, decoder[-1] + 1)}
        super().__init__(wide | narrow, random, kernels=kernels, **optimiser)
        for name, weight in self.parameters.values.items():
            if weight.ndim == 2:
                weights = weight[:, :-1] if name == "output" else weight
                weights.copy_(
                    torch.nn.init.xavier_normal_(self.empty(*weights.shape), 1, self.random)
                )
        profiles = self.padded(rows)
        normalised = profiles.lengths().float().rsqrt()[profiles.owners()]
        self.profiles = Rows(profiles.starts, profiles.columns, normalised)
        self._narrow = list(narrow)
        self.n_hidden = len(mlp_hidden_size)
        self.latent_size = latent_dimension // 2
        self.dropout_prob = dropout_prob
        self.anneal_cap = anneal_cap
        self.total_anneal_steps = total_anneal_steps

    @classmethod
    def cost(cls, size: DataSize, settings: Mapping[str, Any]) -> Cost:
        plain = factor_cost(size, max([64, *settings["mlp_hidden_size"]]))
        return Cost(2 * plain.megabytes + 800, 4 * plain.seconds)

    def batches(self) -> Iterator[tuple[Rows, Tensor]]:
        for users in self.shuffled(len(self.profiles)):
            profiles = self.profiles.take(users)
            profiles.weights.mul_(self.dropout(self.dropout_prob, len(profiles.weights)))
            noise = self.empty(len(users), self.latent_size)
            yield profiles, noise.normal_(0, NOISE_SCALE, generator=self.random)

    def _embed(self, profiles: Rows) -> Tensor:
        table = self.parameters.values["input"]
        return self.kernels.product(profiles, table, self.empty(len(profiles), table.shape[1]))

    def _encode(self, embedded: Tensor, weights: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        hidden = embedded + weights["input.bias"]
        for layer in range(self.n_hidden):
            hidden = _linear(hidden.tanh_(), weights, f"encoder{layer}")
        return hidden.chunk(2, dim=1)

    def _decode(self, hidden: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
        for layer in range(self.n_hidden):
            hidden = _linear(hidden, weights, f"decoder{layer}").tanh_()
        return torch.nn.functional.pad(hidden, (0, 1), value=1.0)

    def backpropagate(self, *batch: Any) -> Tensor:
        profiles, noise = batch
        values, gradients = self.parameters.values, self.parameters.gradients
        weights = {name: values[name].detach().requires_grad_() for name in self._narrow}
        embedded = self._embed(profiles).requires_grad_()
        mean, log_variance = self._encode(embedded, weights)
        hidden = self._decode(mean + noise * torch.exp(log_variance / 2), weights)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
        penalty = self._kl_weight() * divergence

        loss, hidden_slopes = self._cross_entropy(hidden.detach(), profiles)
        # As one scalar: passing `hidden_slopes` to autograd makes torch import sympy.
        surrogate = torch.dot(hidden.flatten(), hidden_slopes.flatten()) + penalty
        embedded_slopes, *slopes = torch.autograd.grad(surrogate, [embedded, *weights.values()])
        for name, slope in zip(weights, slopes, strict=True):
            gradients[name].copy_(slope)
        self.kernels.add_transposed_product(
            profiles, embedded_slopes.contiguous(), gradients["input"].zero_()
        )
        return loss + penalty.detach()

    def _kl_weight(self) -> float:
        if self.total_anneal_steps == 0:
            return self.anneal_cap
        return min(self.anneal_cap, (self.parameters.steps + 1) / self.total_anneal_steps)

    def _cross_entropy(self, hidden: Tensor, profiles: Rows) -> tuple[Tensor, Tensor]:
        """Return the loss and its gradient by `hidden`, and set the output layer's gradient."""
        output, gradient = self.parameters.values["output"], self.parameters.gradients["output"]
        size = max(1, min(SOFTMAX_USERS, SOFTMAX_CELLS // len(output), len(hidden)))
        buffer, hidden_slopes = self.empty(size, len(output)), torch.empty_like(hidden)
        loss = torch.zeros((), device=self.device)
        for block in spans(len(hidden), size):
            targets = profiles.span(block)
            cells = targets.owners().long() * len(output) + targets.columns
            counts = targets.lengths()[:, None]
            logits = self.kernels.matmul(hidden[block], output.T, buffer[: len(targets)])
            logits -= logits.amax(1, keepdim=True)
            loss -= logits.take(cells).sum()
            totals = logits.exp_().sum(1, keepdim=True)
            loss += (counts * totals.log()).sum()
            slopes = logits.mul_(counts / totals / len(hidden))
            slopes.view(-1)[cells] -= 1 / len(hidden)
            self.kernels.matmul(slopes, output, hidden_slopes[block])
            self.kernels.matmul(slopes.T, hidden[block], gradient, add=block.start > 0)
        return loss / len(hidden), hidden_slopes

    def factors(self) -> tuple[Tensor, Tensor]:
        values = self.parameters.values
        users = self.empty(len(self.profiles) - 1, values["output"].shape[1])
        for block in spans(len(users), SOFTMAX_USERS):
            mean, _ = self._encode(self._embed(self.profiles.span(block)), values)
            users[block] = self._decode(mean, values)
        return users, values["output"][:-1]

    def snapshot(self) -> Autoencoder:
        values, trained = self.parameters.values, super().snapshot()
        layers = [(copy_of(values["input"][:-1]), copy_of(values["input.bias"]))]
        layers += [
            (copy_of(values[f"{part}{layer}"].T), copy_of(values[f"{part}{layer}.bias"]))
            for part in ("encoder", "decoder")
            for layer in range(self.n_hidden)
        ]
        return Autoencoder(trained.users, trained.items, layers)


def _linear(hidden: Tensor, weights: Mapping[str, Tensor], layer: str) -> Tensor:
    return torch.nn.functional.linear(hidden, weights[layer], weights[f"{layer}.bias"])
