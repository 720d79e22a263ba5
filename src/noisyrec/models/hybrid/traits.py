"""The main directions of the items' public features, which stand in where the rows say little."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

# So many directions are found, among so many of the most frequent items.
TRAITS, LANDMARKS = 64, 1_000


def main_traits(features: csr_array, counts: np.ndarray) -> np.ndarray:
    """Return items x traits: the features' principal components. An item weighs as its count."""
    if not features.nnz:
        return np.zeros((len(counts), 0), np.float32)
    top = np.argsort(-counts, kind="stable")[:LANDMARKS]
    landmarks, shares = features[top], counts[top] / counts[top].sum()
    alike = (landmarks @ landmarks.T).toarray().astype(np.float64)
    means, roots = alike @ shares, np.sqrt(shares)[:, None]
    alike += shares @ means - means - means[:, None]
    values, axes = eigh((roots * alike * roots.T).astype(np.float32), driver="evd")
    main = np.flatnonzero(values > 1e-5)[::-1][:TRAITS]
    mixes = roots * axes[:, main] / np.sqrt(values[main])
    mixes -= np.outer(shares, mixes.sum(axis=0))
    return centred(features @ (landmarks.T @ mixes.astype(np.float32)), counts)


def centred(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Subtract the mean of the items' vectors, in which an item weighs as its count."""
    return vectors - (counts / counts.sum()).astype(vectors.dtype) @ vectors


def typical_norm(vectors: np.ndarray, counts: np.ndarray) -> float:
    """Return the root of the mean squared norm, in which an item weighs as its count."""
    squares = np.einsum("ij,ij->i", vectors, vectors)
    return max(float(np.sqrt(np.average(squares, weights=counts))), 1e-12)
