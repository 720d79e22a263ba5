"""Repeat one of a study's trainings with RecBole's model and torch's Adam, beside ours.

Both get the run's own first weights, batches, dropout, noise and negatives, so they differ by
rounding only. Rounding can grow until it parts them, so every tenth epoch also compares the two
gradients at our weights. Run it in the study's working folder.
"""

import argparse
import copy
import math
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.utils import get_model

import noisyrec
from noisyrec.analysis.metrics.popularity import Popularity
from noisyrec.config.lookup import model_named
from noisyrec.data.matrix import union, without
from noisyrec.data.splits.split import Split
from noisyrec.kernels.cpu import CpuKernels
from noisyrec.models.building import build
from noisyrec.models.neural.multvae import NOISE_SCALE
from noisyrec.models.recbole.setup import configure, datasets
from noisyrec.pipeline.steps.train import TRAIN_STREAM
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


class MultiVAE:
    def __init__(self, theirs, weights):
        self.theirs = theirs
        first, *encoder = theirs.encoder[::2]
        *decoder, last = theirs.decoder[::2]
        output = weights["output"].roll(1, 0)
        layers = {
            first: (weights["input"].roll(1, 0).T, weights["input.bias"]),
            last: (output[:, :-1], output[:, -1]),
        }
        for part, narrow in (("encoder", encoder), ("decoder", decoder)):
            for at, layer in enumerate(narrow):
                layers[layer] = weights[f"{part}{at}"], weights[f"{part}{at}.bias"]
        for layer, (weight, bias) in layers.items():
            layer.weight.data.copy_(weight)
            layer.bias.data.copy_(bias)

    def losses(self, users, profiles, noise):
        """RecBole scales the draws by its own dropout rate and its own spread of noise."""
        kept = torch.zeros(len(users), self.theirs.n_items)
        kept[profiles.owners(), profiles.columns + 1] = (profiles.weights > 0).float()
        with (
            patch("torch.nn.functional.dropout", lambda x, p, training: x * kept / (1 - p)),
            patch("torch.Tensor.normal_", lambda _, mean, std: mean + std * noise / NOISE_SCALE),
        ):
            ids = (users + 1) % self.theirs.n_users
            loss = self.theirs.calculate_loss(Interaction({"user_id": ids}))
        yield loss

    def factors(self):
        model, last = self.theirs, self.theirs.decoder[-1]
        profiles = model.get_rating_matrix(torch.arange(1, model.n_users))
        mean, _ = model.encoder(torch.nn.functional.normalize(profiles)).chunk(2, dim=1)
        users = torch.nn.functional.pad(model.decoder[:-1](mean), (0, 1), value=1.0)
        return users, torch.column_stack([last.weight, last.bias])[1:]


TWINS = {"ENMF": ENMF, "LightGCN": LightGCN, "MultVAE": MultiVAE}


def batches(ours, twin):
    """One epoch's batches, as ours and as the twin take them."""
    if not isinstance(twin, MultiVAE):
        yield from ((batch, batch) for batch in ours.batches())
        return
    # Our batch holds the users' profiles, and RecBole looks them up by id.
    order = ours.shuffled(len(ours.profiles))
    with patch.object(ours, "shuffled", return_value=order):
        for users, batch in zip(order, ours.batches(), strict=True):
            yield batch, (users, *batch)


def gradient_gap(ours, twin, batch):
    """How far our gradient is from RecBole's at our weights, as a share of its length."""

    def holding(values):
        model = copy.deepcopy(twin.theirs)
        for weight in model.parameters():
            weight.data.zero_()
        return type(twin)(model, values)

    probe, expected = holding(ours.parameters.values), holding(ours.parameters.gradients)
    for loss in probe.losses(*batch):
        loss.backward()
    theirs = torch.cat([weight.grad.flatten() for weight in probe.theirs.parameters()])
    found = torch.cat([weight.data.flatten() for weight in expected.theirs.parameters()])
    return ((found - theirs).norm() / theirs.norm()).item()


def measurer(data, rows):
    """By plain dense arithmetic: each user's top 10, under the paper's masks."""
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


def replay(run, settings, epochs):
    data = Split(Path(run.split).parent)
    rows = data.stage("valid").training_data(Path(run.training_data).parent)
    entry = model_named(run.model)
    random = stream(TRAIN_STREAM, run.seed, run.epsilon)
    ours = build(entry.abilities, rows, random, settings, kernels=CpuKernels())
    name = TWINS[run.model].__name__
    config = configure(name, settings, torch.device("cpu"), 0)
    model = get_model(name)(config, *datasets(config, rows))
    twin = TWINS[run.model](model, ours.parameters.values)
    adam = torch.optim.Adam(model.parameters(), lr=settings["learning_rate"])
    measure = measurer(data, rows)
    for epoch in range(1, epochs + 1):
        gap = math.nan
        for step, (our_batch, their_batch) in enumerate(batches(ours, twin)):
            ours.backpropagate(*our_batch)
            adam.zero_grad()
            if step == 0 and epoch % 10 == 0:
                gap = gradient_gap(ours, twin, their_batch)
            ours.parameters.step(settings["learning_rate"])
            for loss in twin.losses(*their_batch):
                loss.backward()
            adam.step()
        for engine, trained in (("ours", ours), ("RecBole", twin)):
            with torch.no_grad():
                figures = measure(*trained.factors())
            yield {"epoch": epoch, "engine": engine} | figures | {"gradient_gap_ppm": gap * 1e6}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="results/<study>")
    parser.add_argument("model", choices=TWINS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epsilon", type=float, default=math.inf)
    parser.add_argument("--epochs", type=int, help="default: as many as the run took")
    asked = parser.parse_args()
    results = noisyrec.load(asked.study)
    runs = results.runs.query(
        "model == @asked.model and seed == @asked.seed and epsilon == @asked.epsilon"
    )
    [run] = runs[runs["reranker"] == "none"].itertuples()
    config = results.provenance["config"]
    settings = config["hyperparameters"][run.dataset][run.model]
    if run.model in config["tuning"]:
        parser.error("it cannot replay a tuned model")
    if run.model == "ENMF" and not settings["padding_term"]:
        parser.error("RecBole's ENMF has the padding term, so it needs `padding_term: true`")
    if run.epsilon < math.inf and config["mask"] != "perturbed":
        parser.error("under DP it measures with the paper's masks, so it needs `mask: perturbed`")
    curves = pd.DataFrame(replay(run, settings, asked.epochs or run.epochs)).round(4)
    print(curves[curves["epoch"] % 10 == 0].to_string(index=False))
    kept = curves.sort_values(["valid_recall", "epoch"]).groupby("engine").tail(1)
    print(f"\nAt the best epoch:\n{kept.to_string(index=False)}")


if __name__ == "__main__":
    main()
