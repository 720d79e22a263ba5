"""A stand-in for a CUDA card, which computes on the CPU and refuses what a card refuses.

It shows that every tensor and generator is on the right device. It cannot show a card's speed,
memory or rounding.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)
CpuGenerator = torch.Generator
# Their later arguments may be on the CPU while the first is on the card.
INDEXING = {"__getitem__", "index_put", "index_put_", "__setitem__"}
# They take tensors of any devices, and make none.
ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"}


class Generator(CpuGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_card = is_card(device)


def is_card(device):
    return torch.device(device).type == "cuda"


def storage_of(tensor):
    """It carries the mark, so that a view is on the device of its base."""
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def on_card(tensor):
    return getattr(storage_of(tensor), "on_card", False)


def tensors_in(*values):
    return [one for one in tree_leaves(values) if isinstance(one, torch.Tensor)]


def marked(result):
    for tensor in tensors_in(result):
        storage_of(tensor).on_card = True
    return result


def moved(tensor, to_card, dtype=None):
    if on_card(tensor) == to_card:
        result = tensor.to(dtype or tensor.dtype)
    else:
        result = tensor.to(dtype or tensor.dtype, copy=True)
    return marked(result) if to_card else result


class Card(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ACROSS_DEVICES or function is torch.device:
            return function(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return moved(args[0], name == "cuda")
        if name == "to":
            return self._to(*args, **kwargs)
        if name in ("numpy", "__array__") and on_card(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        is_there = self._is_on_card(name, args, kwargs)
        if kwargs.get("device") is not None:
            is_there, kwargs["device"] = is_card(kwargs["device"]), "cpu"
            if name == "as_tensor":  # It would share its memory with the array.
                return moved(function(*args, **kwargs), is_there)
        for one in tree_leaves((args, kwargs)):
            if isinstance(one, CpuGenerator) and getattr(one, "on_card", False) != is_there:
                raise RuntimeError(f"{name} got a generator of another device.")
        result = function(*args, **kwargs)
        return marked(result) if is_there else result

    def _attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if name in ("device", "is_cuda", "is_cpu", "grad") and on_card(tensor):
            # Autograd makes gradients where no mode sees it.
            return {"device": CARD, "is_cuda": True, "is_cpu": False}.get(name, marked(value))
        return value

    def _to(self, tensor, *args, copy=False, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            to_card = on_card(args[0])
        else:
            to_card = on_card(tensor) if device is None else is_card(device)
        result = moved(tensor, to_card, dtype)
        return self.__torch_function__(torch.clone, (), (result,)) if copy else result

    def _is_on_card(self, name, args, kwargs):
        """Return where an operation runs. A single number on the CPU goes with either device."""
        given = tensors_in(args, kwargs)
        if name in INDEXING and on_card(args[0]):
            given = tensors_in(args[0], args[2:])
        places = {on_card(one) for one in given if one.ndim or on_card(one)}
        if len(places) > 1:
            raise RuntimeError(f"{name} got tensors on two devices, cuda:0 and cpu.")
        return True in places


@contextmanager
def stand_in_card():
    with (
        patch.object(torch, "Generator", Generator),
        patch.object(torch.version, "cuda", "13.0"),
        Card(),
    ):
        yield
