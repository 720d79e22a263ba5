"""A trained MultVAE. Using it needs no torch."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from noisyrec.data.matrix import lengths, pairs, with_values
from noisyrec.models.factors import Factors


@dataclass(frozen=True)
class Autoencoder(Factors):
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
