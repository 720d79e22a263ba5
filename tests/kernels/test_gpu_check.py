"""The check of a GPU, against mocks of torch that give its messages for real cards and drivers."""

import re
import warnings
from types import SimpleNamespace

import pytest
import torch
from samples import ROOT

from noisyrec.errors import UserError
from noisyrec.kernels.select import PINNED_TORCH, kernels_for, require_gpu
from noisyrec.models.epochs import Frozen

ARCHITECTURES = {
    "12.6": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90",
    "13.0": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120",
}
NO_IMAGE = "CUDA error: no kernel image is available for execution on the device\nFor debugging"
OLD_DRIVER = (
    "The NVIDIA driver on your system is too old (found version {}). Please update your GPU driver"
)
NO_DRIVER = "Found no NVIDIA driver on your system. Please check that you have an NVIDIA GPU"


@pytest.fixture
def machine(monkeypatch):
    def machine(cuda, error=None, name=None, capability=None):
        """Without a `capability`, CUDA does not start, and every call raises the `error`."""
        ones = torch.ones

        def on_the_card(*shape, device):
            assert device == "cuda"
            if error:
                warnings.warn("Found GPU0 which is of compute capability ...", stacklevel=1)
                raise RuntimeError(error)
            return ones(*shape)

        def started(answer):
            if not capability:
                raise RuntimeError(error)
            return answer

        monkeypatch.setattr(torch, "__version__", "2.16.0+build")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch, "ones", on_the_card)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capability))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: started(name))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: started(capability))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ARCHITECTURES[cuda].split())

    return machine


@pytest.mark.parametrize(
    ("setup", "cause", "remedy"),
    [
        ((None,), "is a build without CUDA", "torch==2.13.0+cu130"),
        (
            ("13.0", NO_IMAGE, "Tesla V100", (7, 0)),
            "built for CUDA 13.0, has no code for the Tesla V100 (compute capability 7.0)",
            "Install torch==2.13.0+cu126 from PyTorch's own package index",
        ),
        (("13.0", NO_IMAGE, "Tesla P100", (6, 0)), "no code for the Tesla P100", "+cu126"),
        (("12.6", NO_IMAGE, "RTX 5090", (12, 0)), "no code for the RTX 5090", "+cu130"),
        (("13.0", NO_IMAGE, "Tesla K80", (3, 7)), "no code for the Tesla K80", "Use a newer card"),
        (
            ("13.0", OLD_DRIVER.format(12040)),
            "the driver supports CUDA 12.4, and torch 2.16.0+build is built for CUDA 13.0",
            "+cu126 from PyTorch's own package index, or update the driver to 580 or later",
        ),
        (("12.6", OLD_DRIVER.format(11040)), "supports CUDA 11.4", ". Update the driver to 525"),
        (("13.0", NO_DRIVER), "Found no NVIDIA driver on your system.", "Check `nvidia-smi`"),
        (("13.0", "No CUDA GPUs are available"), "No CUDA GPUs", "CUDA_VISIBLE_DEVICES"),
        (("13.0", "CUDA error: out of memory", "L40", (8, 9)), "out of memory", "`nvidia-smi`"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("error")
def test_the_message_names_the_cause_and_the_remedy(machine, setup, cause, remedy):
    machine(*setup)
    for check in (require_gpu, lambda: kernels_for("cuda")):
        with pytest.raises(UserError) as raised:
            check()
        message = str(raised.value)
        assert cause in message
        assert remedy in message
        assert "\n" not in message


def test_a_card_that_runs_the_kernel_is_used(machine):
    machine("12.6", None, "Tesla V100", (7, 0))
    assert kernels_for("cuda").device.type == "cuda"


def test_the_advice_names_the_pinned_torch():
    assert f"torch=={PINNED_TORCH}" in (ROOT / "envs" / "requirements.txt").read_text().split()


class CardGenerator:
    """Pickles as torch's generator of a card does: its seed, its offset, and both as bytes."""

    def __reduce__(self):
        state = 7, 12, torch.zeros(16, dtype=torch.uint8)
        return torch.Generator, (torch.device("cuda", 0),), state


def test_a_models_generators_come_back_on_the_cpu():
    own = torch.Generator().manual_seed(3)
    torch.rand(5, generator=own)
    model = SimpleNamespace(on_card=CardGenerator(), on_cpu=own)
    first, second = Frozen(model).model, Frozen(model).model
    draws = [torch.rand(3, generator=one) for one in (first.on_card, second.on_card)]
    assert torch.equal(*draws)
    assert torch.equal(torch.rand(3, generator=first.on_cpu), torch.rand(3, generator=own))


def test_no_kernel_sums_in_an_order_that_a_card_chooses():
    for folder in ("kernels", "models"):
        for file in (ROOT / "src" / "noisyrec" / folder).rglob("*.py"):
            assert not re.search(
                r"\.(index_add|scatter_add|scatter_reduce)_?\(", file.read_text()
            ), file


@pytest.mark.gpu(real=True)
def test_a_real_cards_generator_comes_back_on_the_cpu():
    assert torch.rand(1, generator=Frozen(torch.Generator("cuda")).model).is_cpu


@pytest.mark.gpu
def test_a_working_card_passes():
    assert kernels_for("cuda").empty(1).is_cuda
