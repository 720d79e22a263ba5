import gc
import sys

import pytest
import torch
from hypothesis import settings
from samples import orders
from stand_in_card import stand_in_card

from noisyrec.kernels.cpu import CpuKernels
from noisyrec.kernels.portable import Kernels

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Longest first. xdist queues the fourth file behind SLURM's two tests, so it must be a short one.
LONGEST_FILES = (
    "test_slurm test_reruns test_failures test_results test_slurm_failures test_extending "
    "test_install test_contracts test_page"
).split()


def pytest_collection_modifyitems(items):
    """The long files first, so that no worker is left alone with one at the end."""
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
    gc.freeze()  # Each full collection would walk all of torch's and pandas's objects again.


@pytest.fixture(autouse=True)
def card(request):
    """A test that is marked `gpu` runs on the machine's card, or else on a stand-in."""
    mark = request.node.get_closest_marker("gpu")
    if not mark or torch.cuda.is_available():
        yield
    elif mark.kwargs.get("real"):
        pytest.skip("needs a real CUDA card")
    else:
        with stand_in_card():
            yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def shop(folder):
    """A working folder with the data of `samples.SHOP`."""
    orders().to_csv("orders.csv", index=False)
    return folder


@pytest.fixture(
    scope="session", params=["compiled", "portable", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def kernels(request):
    """`portable` is the code that a GPU runs, here on the CPU."""
    if request.param == "compiled":
        return CpuKernels()
    return Kernels(torch.device("cuda" if request.param == "cuda" else "cpu"))
