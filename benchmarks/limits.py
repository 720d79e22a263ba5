"""Where an epoch's time goes, beside the least that this machine allows, on one thread.

The floor counts only the dense products (at the best matrix-product rate) and LightGCN's
neighbour sums (at the L2 cache's bandwidth), and takes everything else as free.
"""

import argparse
import cProfile
import pstats
import time
from pathlib import Path

import numpy as np
import torch
from epochs import our_epoch
from shapes import cases

from noisyrec.kernels.cpu import CpuKernels

BATCH = 4096


def best_seconds(work, repeats):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def matmul_flops():
    square = np.ones((2048, 2048), np.float32)
    other, out = square.copy(), square.copy()
    return 2 * 2048**3 / best_seconds(lambda: np.matmul(square, other, out=out), 10)


def cache_bytes_per_second():
    """A matrix-vector product over 256 kB: too large for L1, and inside any L2."""
    table, vector = torch.ones(64, 1024).numpy(), torch.ones(1024).numpy()
    many = np.broadcast_to(table, (2000, *table.shape))
    return many.size * 4 / best_seconds(lambda: many @ vector, 20)


def floor_seconds(model, presets, train, flops, bandwidth):
    cells = train.shape[0] * train.shape[1]
    if model == "MultVAE":  # Forward, two gradients, and validation.
        return 4 * 2 * cells * presets["mlp_hidden_size"][0] / flops
    width = presets["embedding_size"]
    validation = 2 * cells * width / flops
    if model == "ENMF":
        return validation
    # Each layer reads a vector per edge and direction, forward and backward. The last forward
    # layer needs only the edges of the batch's nodes.
    batches, share = -(-train.nnz // BATCH), BATCH / train.nnz
    users, items = train.sum(1), train.sum(0)
    in_batch = users @ -np.expm1(-share * users) + items @ -np.expm1(
        -share * items - BATCH / len(items)
    )
    edges = (4 * presets["n_layers"] - 2) * train.nnz + in_batch
    return validation + batches * edges * width * 4 / bandwidth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ml-1m", type=Path, help="its folder or zip; skipped if not given")
    options = parser.parse_args()
    CpuKernels()  # Limits every library to one thread.
    flops, bandwidth = matmul_flops(), cache_bytes_per_second()
    print(f"Matrix products: {flops / 1e9:.0f} GFLOP/s. L2 cache: {bandwidth / 1e9:.0f} GB/s.")
    for data, presets, (train, valid) in cases(options.ml_1m):
        for model in presets:
            epoch = our_epoch(model, presets[model], train, valid, "cpu")
            epoch()
            with cProfile.Profile() as profile:
                epoch()
            stats = pstats.Stats(profile)
            ranked = sorted(stats.stats.items(), key=lambda entry: -entry[1][2])[:5]
            shares = ", ".join(f"{key[2]} {own[2] / stats.total_tt:.0%}" for key, own in ranked)
            floor = floor_seconds(model, presets[model], train, flops, bandwidth)
            print(f"{data} {model}: {stats.total_tt:.3g} s, floor {floor:.3g} s. {shares}")


if __name__ == "__main__":
    main()
