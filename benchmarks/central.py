"""Central DP's speed, in CPU seconds on one thread. Each case runs in a process of its own.

`ials` and `sgd` set ours beside `implicit` and Opacus on ML-1M. `private` trains each private model
there, and runs its replay check. `large` trains them on generated data of MovieLens 20M's shape.
"""

import argparse
import os
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from shapes import Shape, generate, read_ml_1m, train_and_valid

from noisyrec.data.matrix import lengths, pairs
from noisyrec.models.linear.ials import IALS
from noisyrec.models.linear.private_als import PrivateALS
from noisyrec.models.linear.private_ease import PrivateEASE
from noisyrec.models.neural.private_multvae import (
    CLIP,
    PrivateMultVAE,
    clipped_gradient,
    split_profiles,
)
from noisyrec.models.ranking import rank
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.checks.replay import replay_check

ML_20M = Shape(138_000, 27_000, 20_000_000)
PRIVATE = [
    (kind, unit) for kind in (PrivateEASE, PrivateALS, PrivateMultVAE) for unit in kind.units
]
EPSILON, DELTA = 10, 1e-5


def timed(work, *arguments, **keywords):
    start = time.process_time()
    result = work(*arguments, **keywords)
    return result, time.process_time() - start


def best_seconds(work, repeats=7):
    return min(timed(work)[1] for _ in range(repeats))


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def recall(scorer, train, valid):
    users = np.flatnonzero(lengths(valid))
    hits = rank(scorer, users, train, valid, 1).held_out_ranks <= 10
    return (hits / lengths(valid)[pairs(valid)[0]]).sum() / len(users)


def ials(train, valid):
    from implicit.cpu.als import AlternatingLeastSquares

    IALS(train[:9], np.random.default_rng(0))  # Compiles.
    found = {"ours": [], "implicit": []}
    for seed in range(3):
        model, seconds = timed(IALS, train, np.random.default_rng(seed))
        found["ours"].append((seconds, recall(model, train, valid)))
        theirs = AlternatingLeastSquares(
            64, model.ridge, model.confidence, iterations=15, num_threads=1, random_state=seed
        )
        _, seconds = timed(theirs.fit, csr_matrix(train), show_progress=False)
        model.users, model.items = theirs.user_factors, theirs.item_factors
        found["implicit"].append((seconds, recall(model, train, valid)))
    for name, runs in found.items():
        seconds, recalls = np.transpose(runs)
        print(f"iALS, {name}: {seconds.min() / 15:.4f} s a sweep, Recall@10 {recalls.round(4)}")


def opacus_step(mode, rows, users, width):
    """Its fast modes take no shared table, so they get two. The products are the same."""
    import torch
    from opacus import PrivacyEngine

    class Tied(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Parameter(torch.randn(rows.shape[1], width + 1) / 10)

        def forward(self, inputs):
            return inputs @ self.table[:, :-1] @ self.table[:, :-1].T + self.table[:, -1]

    class Loss(torch.nn.Module):
        reduction = "sum"

        def forward(self, logits, targets):
            losses = -(logits.log_softmax(dim=1) * targets).sum(dim=1)
            return losses.sum() if self.reduction == "sum" else losses

    layers = torch.nn.Linear(rows.shape[1], width, False), torch.nn.Linear(width, rows.shape[1])
    model = Tied() if mode == "functorch" else torch.nn.Sequential(*layers)
    model, optimiser, *loss, _ = PrivacyEngine().make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), 1e-3, 0.5),
        criterion=Loss(),
        data_loader=torch.utils.data.DataLoader(range(len(users)), len(users)),
        noise_multiplier=1,
        max_grad_norm=CLIP,
        loss_reduction="sum",
        poisson_sampling=False,
        grad_sample_mode=mode,
    )
    criterion = loss[0] if loss else Loss()
    # Its batch is made beforehand, and ours within the step.
    shown, hidden = (torch.tensor(part.toarray()) for part in split_profiles(rows, users, 0))
    inputs, mask = torch.nn.functional.normalize(shown, dim=1), -1e30 * shown

    def step():
        optimiser.zero_grad()
        criterion(model(inputs) + mask, hidden).backward()
        optimiser.step()

    return step


def sgd(train, valid):
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    model = fit(PrivateMultVAE, train, Budget(EPSILON, DELTA, "user", random))
    rows, table = model.over_kept(train), model.table
    users = np.flatnonzero(random.random(rows.shape[0]) < model.chosen["sample_rate"])

    def step():
        noise = random.standard_normal(table.shape).astype(np.float32)
        gradient = clipped_gradient(table, *split_profiles(rows, users, 0)) + noise
        table[:] -= 1e-3 * gradient / np.sqrt(np.square(gradient).mean())

    ours = best_seconds(step, 20)
    print(f"DP-SGD on {len(users)} users and a table of {table.shape}, ours: {ours:.4f} s a step")
    for mode in ("ghost", "hooks", "ew", "functorch"):
        theirs = best_seconds(opacus_step(mode, rows, users, table.shape[1] - 1))
        print(f"Opacus, {mode}: {theirs:.4f} s, {theirs / ours:.1f} times ours")


def fit(kind, rows, budget):
    return kind(rows, np.random.default_rng(0), budget=budget)


def private(kind, unit, rows, checked):
    budget = Budget(EPSILON, DELTA, unit, np.random.default_rng(1))
    model, seconds = timed(fit, kind, rows, budget)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    line = f"{kind.__name__}, {unit}: {seconds:.1f} s, {peak:.2f} GB, {model.n_kept} items"
    if checked:
        check = (lambda rows, _, budget: fit(kind, rows, budget), rows, rows, EPSILON, DELTA, unit)
        audited, seconds = timed(replay_check, *check, 0)
        line += f"; replay check {seconds:.1f} s, epsilon {audited:.3f} of {budget.spent():.3f}"
    print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ml-1m", type=Path, help="its folder or zip; skipped if not given")
    cases = ["ials", "sgd", "private", "large"]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Read elsewhere: a new process's peak memory starts at its parent's.
    real = options.ml_1m and train_and_valid(apart(read_ml_1m, options.ml_1m))
    for case in options.cases:
        if case != "large" and not real:
            print(f"Skipping {case}: name a copy of ML-1M with --ml-1m, or ML_1M= for make.")
        elif case in ("ials", "sgd"):
            apart({"ials": ials, "sgd": sgd}[case], *real)
        else:
            rows = apart(generate, ML_20M) if case == "large" else real[0]
            for kind, unit in PRIVATE:
                apart(private, kind, unit, rows, case == "private")


if __name__ == "__main__":
    main()
