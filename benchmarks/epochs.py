"""CPU seconds per epoch (training plus validation), ours beside stock RecBole, on one thread.

RecBole runs as the paper's authors ran it: training batch 4,096, evaluation batch 1,000,000,
Recall@10 only, and its own evaluator. Each figure is the best of three epochs, from a process
of its own. With --device cuda, ours alone runs, and the figures are wall seconds.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from shapes import cases

from noisyrec.config.lookup import model_named
from noisyrec.models.building import build

EPOCHS = 3
RECBOLE_NAMES = {"ENMF": "ENMF", "LightGCN": "LightGCN", "MultVAE": "MultiVAE"}


def our_epoch(model, presets, train, valid, device):
    from noisyrec.kernels.select import kernels_for
    from noisyrec.models.training.by_epochs import Validation

    kernels = kernels_for(device)
    entry, random = model_named(model), np.random.default_rng(0)
    settings = entry.schema(**presets).model_dump()
    learner = build(entry.abilities, train, random, settings, kernels=kernels)
    validation = Validation(train, valid, kernels)

    def epoch():
        learner.train_epoch()
        validation.recall(learner.score_blocks(train.shape))

    return epoch


def recbole_epoch(model, presets, train, valid, device):
    import torch
    from recbole.data.utils import create_samplers, get_dataloader
    from recbole.trainer import Trainer
    from recbole.utils import get_model
    from threadpoolctl import threadpool_limits

    from noisyrec.models.recbole.setup import configure, datasets, scratch_folder

    torch.set_num_threads(1)
    threadpool_limits(1)
    stock = {"train_batch_size": 4096, "eval_batch_size": 1_000_000}
    stock |= {"metrics": ["Recall"], "topk": [10], "valid_metric": "Recall@10"}
    config = configure(RECBOLE_NAMES[model], presets | stock, torch.device(device), 0)
    parts = datasets(config, train, valid, valid)
    samplers = create_samplers(config, parts[0], parts)
    batches = get_dataloader(config, "train")(config, parts[0], samplers[0], shuffle=True)
    validation = get_dataloader(config, "valid")(config, parts[1], samplers[1])
    with scratch_folder():
        trainer = Trainer(config, get_model(config["model"])(config, parts[0]))
        trainer.tensorboard.close()

    def epoch():
        trainer._train_epoch(batches, 0)
        trainer._valid_epoch(validation)

    return epoch


def measure(prepare, model, presets, train, valid, device):
    """Seconds per epoch, and peak gigabytes."""
    epoch = prepare(model, presets, train, valid, device)
    clock = time.process_time if device == "cpu" else time.perf_counter
    seconds = []
    for _ in range(EPOCHS):
        start = clock()
        epoch()
        seconds.append(clock() - start)
    return min(seconds), peak_gigabytes()


def peak_gigabytes():
    # Linux only. ru_maxrss would start at the parent's peak.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def in_own_process(*arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ml-1m", type=Path, help="its folder or zip; skipped if not given")
    parser.add_argument("--models", nargs="+", default=list(RECBOLE_NAMES), choices=RECBOLE_NAMES)
    parser.add_argument("--ours-only", action="store_true")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    options = parser.parse_args()
    print(
        "| Data | Model | Ours, s | GB | RecBole, s | GB | Ratio |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for data, presets, split in cases(options.ml_1m):
        for model in options.models:
            arguments = (model, presets[model], *split, options.device)
            ours, our_peak = in_own_process(our_epoch, *arguments)
            stock = " | | "
            if options.device == "cpu" and not options.ours_only:
                theirs, their_peak = in_own_process(recbole_epoch, *arguments)
                stock = f"{theirs:.3g} | {their_peak:.1f} | {theirs / ours:.1f}x"
            print(f"| {data} | {model} | {ours:.3g} | {our_peak:.1f} | {stock} |", flush=True)


if __name__ == "__main__":
    main()
