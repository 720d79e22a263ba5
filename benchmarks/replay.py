"""Repeat one of a study's trainings with RecBole's model and torch's Adam, beside ours.

Both get the run's own first weights, batches, dropout and negatives, so they differ by rounding
only. Run it in the study's working folder. It takes the dataset's preset hyperparameters.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.utils import get_model

import noisyrec
from noisyrec.config.catalogue import model_named
from noisyrec.config.datasets import DATASETS
from noisyrec.data.matrix import union, without
from noisyrec.data.split import Split
from noisyrec.evaluation.popularity import Popularity
from noisyrec.kernels.cpu import CpuKernels
from noisyrec.models.building import build
from noisyrec.models.recbole.setup import configure, datasets
from noisyrec.steps.train import TRAIN_STREAM
from noisyrec.streams import stream

# ENMF's loss is a sum over users. This many at a time stay in the cache, at a third of the time.
USERS_AT_ONCE = 64


class ENMF:
    """RecBole's padding comes first, and ours last."""

    def __init__(self, theirs, weights):
        self.theirs = theirs
        theirs.user_embedding.weight.data.copy_(weights["users"].roll(1, 0))
        theirs.item_embedding.weight.data.copy_(weights["items"].roll(1, 0))
        theirs.H_i.weight.data.copy_(weights["h"])

    def losses(self, users, dropout):
        ids = (users + 1) % self.theirs.n_users
        for some, kept in zip(ids.split(USERS_AT_ONCE), dropout.split(USERS_AT_ONCE), strict=True):
            self.theirs.dropout.forward = kept.mul
            yield self.theirs.calculate_loss(Interaction({"user_id": some}))

    def factors(self):
        model = self.theirs
        return model.user_embedding.weight[1:] * model.H_i.weight, model.item_embedding.weight[1:]


class LightGCN:
    def __init__(self, theirs, weights):
        self.theirs, self.n_users = theirs, theirs.n_users - 1
        theirs.user_embedding.weight.data[1:] = weights["nodes"][: self.n_users]
        theirs.item_embedding.weight.data[1:] = weights["nodes"][self.n_users :]

    def losses(self, triples):
        positives, negatives = triples[1:] + 1 - self.n_users
        batch = {"user_id": triples[0] + 1, "item_id": positives, "neg_item_id": negatives}
        yield self.theirs.calculate_loss(Interaction(batch))

    def factors(self):
        return [side[1:] for side in self.theirs.forward()]


def measurer(data, rows):
    """By plain dense arithmetic: each user's top 10, under the study's masks."""
    valid, test = data.part("valid"), data.part("test")
    masks = without(rows, valid), without(union(rows, valid), test)
    popularity = Popularity.of(data.all_rows).among(data.takes_part)
    dense = [torch.from_numpy(part.toarray() > 0) for part in (*masks, valid, test)]

    def top(scores, masked, targets):
        items = scores.masked_fill(masked, -math.inf).topk(10).indices
        return items, (targets.gather(1, items).sum(1) / targets.sum(1)).nanmean().item()

    def measure(users, items):
        scores = users @ items.T
        listed, recall = top(scores, dense[1], dense[3])
        arp = popularity.items[listed.numpy()].mean()
        return {
            "valid_recall": top(scores, dense[0], dense[2])[1],
            **{"recall": recall, "arp": arp, "poplift": arp / np.mean(popularity.profiles) - 1},
        }

    return measure


def replay(run, epochs):
    data = Split(Path(run.split).parent)
    rows, entry = data.training_data(Path(run.training_data).parent), model_named(run.model)
    settings = entry.schema(**DATASETS[run.dataset].presets[run.model]).model_dump()
    random = stream(TRAIN_STREAM, run.seed, run.epsilon)
    ours = build(entry.abilities, rows, random, settings, kernels=CpuKernels())
    config = configure(run.model, settings, torch.device("cpu"), 0)
    model = get_model(run.model)(config, *datasets(config, rows))
    twin = {"ENMF": ENMF, "LightGCN": LightGCN}[run.model](model, ours.parameters.values)
    adam = torch.optim.Adam(model.parameters(), lr=settings["learning_rate"])
    measure = measurer(data, rows)
    for epoch in range(1, epochs + 1):
        for batch in ours.batches():
            ours.backpropagate(*batch)
            ours.parameters.step(settings["learning_rate"])
            adam.zero_grad()
            for loss in twin.losses(*batch):
                loss.backward()
            adam.step()
        for engine, trained in (("ours", ours), ("RecBole", twin)):
            with torch.no_grad():
                figures = measure(*trained.factors())
            yield {"epoch": epoch, "engine": engine} | figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="results/<study>")
    parser.add_argument("model", choices=["ENMF", "LightGCN"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epsilon", type=float, default=math.inf)
    parser.add_argument("--epochs", type=int, help="default: as many as the run took")
    asked = parser.parse_args()
    runs = noisyrec.load(asked.study).runs.query(
        "model == @asked.model and seed == @asked.seed and epsilon == @asked.epsilon"
    )
    [run] = runs[runs["reranker"] == "none"].itertuples()
    curves = pd.DataFrame(replay(run, asked.epochs or run.epochs)).round(4)
    print(curves[curves["epoch"] % 10 == 0].to_string(index=False))
    kept = curves.sort_values(["valid_recall", "epoch"]).groupby("engine").tail(1)
    print(f"\nAt the best epoch:\n{kept.to_string(index=False)}")


if __name__ == "__main__":
    main()
