"""From the same weights, batch and noise, our models give RecBole's loss, gradients and scores."""

import runpy
import sys

import numpy as np
import pytest
import torch
from inprocess import plan, run
from recbole.data.interaction import Interaction
from recbole.data.utils import get_dataloader
from recbole.utils import get_model
from samples import ROOT, SHOP, all_scores, build_learner, matrix, random_rows

from noisyrec.models.neural import multvae
from noisyrec.models.recbole.scorer import score_blocks
from noisyrec.models.recbole.setup import configure, datasets

N_USERS, N_ITEMS = 23, 41
pytestmark = pytest.mark.usefixtures("_parsed_once")


@pytest.fixture(scope="module")
def rows():
    dense = random_rows(N_USERS, N_ITEMS).toarray()
    dense[3] = dense[:, 5] = 0  # The mechanism can empty a user or an item.
    return matrix(dense)


def recbole_model(name, rows, **settings):
    torch.manual_seed(0)
    config = configure(name, settings, torch.device("cpu"), 0)
    return get_model(name)(config, *datasets(config, rows))


def padding_last(tensor):
    return tensor.roll(-1, 0)


def recbole_ids(users):
    return (users + 1) % (N_USERS + 1)


def copy_weights(ours, named):
    assert named.keys() == ours.parameters.values.keys()
    for name, weight in named.items():
        ours.parameters.values[name].copy_(weight.detach())


def assert_same(ours, loss, theirs, their_loss, layout):
    their_loss.backward()
    assert loss.item() == pytest.approx(their_loss.item(), rel=1e-5)
    for name, expected in layout(lambda weight: weight.grad).items():
        tolerance = 1e-5 * expected.abs().max().item()
        assert tolerance > 0
        gradient = ours.parameters.gradients[name].cpu()
        torch.testing.assert_close(gradient, expected, rtol=1e-4, atol=tolerance)
    [(_, expected_scores)] = score_blocks(theirs.eval(), np.arange(N_USERS) + 1)
    np.testing.assert_allclose(all_scores(ours), expected_scores, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("width", "reg_weight"), [(32, 0.0), (7, 0.3), (70, 0.0)])
def test_enmf(rows, kernels, width, reg_weight):
    settings = {"embedding_size": width, "negative_weight": 0.25, "reg_weight": reg_weight}
    ours = build_learner("ENMF", rows, kernels, dropout_prob=0.3, padding_term=True, **settings)
    theirs = recbole_model("ENMF", rows, **settings)

    def layout(read):
        return {
            "users": padding_last(read(theirs.user_embedding.weight)),
            "items": padding_last(read(theirs.item_embedding.weight)),
            "h": read(theirs.H_i.weight),
        }

    copy_weights(ours, layout(lambda weight: weight))
    ours.backpropagate(*next(ours.batches()))  # Leaves gradients that must not carry over.
    users = torch.tensor([7, N_USERS, 3, 0, 22, 11, 12])
    dropout = ours.dropout(0.3, len(users), width)
    theirs.dropout.forward = lambda vectors: vectors * dropout.cpu()
    their_loss = theirs.calculate_loss(Interaction({"user_id": recbole_ids(users)}))
    assert_same(
        ours, ours.backpropagate(users.to(kernels.device), dropout), theirs, their_loss, layout
    )


def test_enmf_without_the_padding_term_is_the_plain_weighted_loss(rows, kernels):
    ours = build_learner("ENMF", rows, kernels, negative_weight=0.25, padding_term=False)
    p, q, h = (weight.cpu() for weight in ours.parameters.values.values())
    scores = (p * h) @ q.T
    positive = scores[:-1, :-1][rows.toarray() > 0]
    expected = 0.25 * (scores**2).sum() + (0.75 * positive**2 - 2 * positive).sum()
    everyone = torch.arange(N_USERS + 1, device=kernels.device)
    loss = ours.backpropagate(everyone, ours.dropout(0, *p.shape))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize(("n_layers", "width"), [(0, 8), (1, 64), (2, 40), (3, 5), (4, 32)])
def test_lightgcn(rows, kernels, n_layers, width):
    settings = {"embedding_size": width, "n_layers": n_layers, "reg_weight": 0.1}
    ours = build_learner("LightGCN", rows, kernels, train_batch_size=30, **settings)
    theirs = recbole_model("LightGCN", rows, **settings)

    def layout(read):
        tables = theirs.user_embedding, theirs.item_embedding
        return {"nodes": torch.cat([read(table.weight)[1:] for table in tables])}

    copy_weights(ours, layout(lambda weight: weight))
    earlier, (triples,), *_ = ours.batches()
    ours.backpropagate(*earlier)
    users, positives, negatives = triples.cpu() + 1
    batch = {"user_id": users, "item_id": positives - N_USERS, "neg_item_id": negatives - N_USERS}
    their_loss = theirs.calculate_loss(Interaction(batch))
    assert_same(ours, ours.backpropagate(triples), theirs, their_loss, layout)


@pytest.mark.parametrize(
    ("hidden", "anneal_steps"), [([48], 10), ([20, 12], 0), ([], 2), ([48], 200_000)]
)
def test_multvae(rows, kernels, monkeypatch, hidden, anneal_steps):
    monkeypatch.setattr(multvae, "SOFTMAX_USERS", 3)
    settings = {
        "mlp_hidden_size": hidden,
        "latent_dimension": 8,
        "total_anneal_steps": anneal_steps,
    }
    ours = build_learner("MultVAE", rows, kernels, **settings)
    theirs = recbole_model("MultiVAE", rows, **settings)
    first, *encoder = theirs.encoder[::2]
    *decoder, last = theirs.decoder[::2]
    for layer in (first, *encoder, *decoder, last):
        torch.nn.init.normal_(layer.bias, std=0.3)

    def layout(read):
        named = {
            "input": padding_last(read(first.weight).T),
            "input.bias": read(first.bias),
            "output": padding_last(torch.column_stack([read(last.weight), read(last.bias)])),
        }
        for part, layers in (("encoder", encoder), ("decoder", decoder)):
            for at, layer in enumerate(layers):
                named |= {f"{part}{at}": read(layer.weight), f"{part}{at}.bias": read(layer.bias)}
        return named

    copy_weights(ours, layout(lambda weight: weight))
    ours.backpropagate(*next(ours.batches()))
    users = torch.tensor([7, N_USERS, 3, 0, 22, 11, 12])
    monkeypatch.setattr(ours, "shuffled", lambda count: [users.to(kernels.device)])
    [(profiles, noise)] = ours.batches()
    dropout = torch.zeros(len(users), N_ITEMS + 1)
    dropout[profiles.owners().cpu(), profiles.columns.cpu() + 1] = 2.0 * (
        profiles.weights.cpu() > 0
    )
    monkeypatch.setattr(
        torch.nn.functional, "dropout", lambda x, p, training: x * dropout if training else x
    )
    # RecBole draws its noise with `normal_`; its own scale must be the one that we used.
    standard = noise.cpu() / multvae.NOISE_SCALE
    monkeypatch.setattr(torch.Tensor, "normal_", lambda self, mean, std: mean + std * standard)
    their_loss = theirs.calculate_loss(Interaction({"user_id": recbole_ids(users)}))
    assert_same(ours, ours.backpropagate(profiles, noise), theirs, their_loss, layout)


@pytest.mark.parametrize(
    ("model", "name", "ours_name", "their_weight"),
    [
        ("ENMF", "ENMF", "items", "item_embedding.weight"),
        ("LightGCN", "LightGCN", "nodes", "item_embedding.weight"),
        ("MultVAE", "MultiVAE", "input", "encoder.0.weight"),
        ("MultVAE", "MultiVAE", "encoder0", "encoder.2.weight"),
        ("MultVAE", "MultiVAE", "decoder0", "decoder.0.weight"),
        ("MultVAE", "MultiVAE", "output", "decoder.2.weight"),
    ],
)
def test_weights_start_with_the_same_spread(kernels, model, name, ours_name, their_weight):
    rows = random_rows(300, 300, density=0.02)
    ours = build_learner(model, rows, kernels).parameters.values[ours_name]
    theirs = recbole_model(name, rows).get_parameter(their_weight)
    assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.03)
    assert ours.abs().mean().item() == pytest.approx(theirs.abs().mean().item(), rel=0.03)


def test_multvae_has_recboles_settings_biases_batches_and_dropout(shop, kernels):
    """What a replay from our own draws cannot see."""
    ours, theirs = (
        job.spec for job in plan(**SHOP, models=["MultVAE", "recbole.MultiVAE"]).jobs("train")
    )
    assert ours.hyperparameters.items() <= theirs.hyperparameters.items()
    assert ours.schedule == theirs.schedule

    rows, settings = random_rows(300, 300), {"train_batch_size": 128, "dropout_prob": 0.3}
    model = build_learner("MultVAE", rows, kernels, **settings)
    values = model.parameters.values
    biases = [values["output"][:, -1], *(values[name] for name in values if "bias" in name)]
    biases += [layer.bias for layer in recbole_model("MultiVAE", rows).decoder[::2]]
    assert not any(bias.any() for bias in biases)

    config = configure("MultiVAE", settings, torch.device("cpu"), 0)
    loader = get_dataloader(config, "train")(config, *datasets(config, rows), None, shuffle=True)
    for epoch in (lambda: model.shuffled(301), lambda: [batch["user_id"] for batch in loader]):
        first, second = epoch(), epoch()
        assert [len(users) for users in first] == [128, 128, 45]
        assert sorted(torch.cat(first).tolist()) == list(range(301))
        assert not torch.equal(first[0], second[0])
    profiles, noise = zip(*model.batches(), strict=True)
    dropped = torch.cat([batch.weights for batch in profiles]) == 0
    assert dropped.float().mean().item() == pytest.approx(0.3, abs=0.015)
    assert torch.cat(noise).std().item() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize("model", ["ENMF", "LightGCN", "MultVAE"])
def test_a_replayed_training_stays_with_recboles(shop, monkeypatch, capsys, model):
    own = {"ENMF": {"padding_term": True}, "MultVAE": {"train_batch_size": 16}}
    found = run(**SHOP, models=[model], training={"epochs": 10}, hyperparameters=own)
    monkeypatch.setattr(sys, "argv", ["replay.py", str(found.folder), model])
    runpy.run_path(str(ROOT / "benchmarks" / "replay.py"), run_name="__main__")
    _, ours, theirs, *_ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert ours[2:] == theirs[2:]
    last = found.table("learning_curves")["valid_recall"].iloc[-1]
    assert float(ours[2]) == pytest.approx(last, abs=1e-4)
    assert float(ours[-1]) < 10  # The gradients' gap, in parts per million.
