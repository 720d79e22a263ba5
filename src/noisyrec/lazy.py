"""torch, imported at its first use, so that planning can read a model's class without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Torch:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("torch"), name)


if TYPE_CHECKING:
    import torch
else:
    torch = _Torch()

__all__ = ["torch"]
