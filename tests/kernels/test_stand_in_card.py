"""The stand-in refuses what a card refuses, so a test that passes on it shows something."""

import numpy as np
import pytest
import torch
from stand_in_card import stand_in_card


def there():
    return torch.ones(3, device="cuda")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: there()[1:].numpy(), "to numpy"),
        (lambda: np.asarray(there() * 2), "to numpy"),
        (lambda: there() + torch.ones(3), "two devices"),
        (lambda: torch.cat([torch.ones(3), there()]), "two devices"),
        (lambda: torch.ones(3)[there().long()], "two devices"),
        (lambda: torch.nn.Linear(3, 1).to("cuda")(torch.ones(3)), "two devices"),
        (lambda: there().uniform_(generator=torch.Generator()), "generator"),
        (lambda: torch.randperm(3, generator=torch.Generator("cuda")), "generator"),
    ],
)
def test_it_refuses_what_a_card_refuses(mistake, message):
    with stand_in_card(), pytest.raises((TypeError, RuntimeError), match=message):
        mistake()


def test_it_allows_what_a_card_allows():
    with stand_in_card():
        tensor = there()[torch.tensor([0, 2])] * torch.tensor(2.0)
        assert tensor.is_cuda
        assert tensor.cpu().numpy().tolist() == [2, 2]
        assert tensor.is_cuda, "a copy on the CPU leaves it where it is"
        assert not torch.zeros(2).copy_(tensor).is_cuda
